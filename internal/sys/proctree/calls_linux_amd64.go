package proctree

import "golang.org/x/sys/unix"

// Older calls that only some architectures have.
const (
	sysPoll      = unix.SYS_POLL
	sysSelect    = unix.SYS_SELECT
	sysEpollWait = unix.SYS_EPOLL_WAIT
)
