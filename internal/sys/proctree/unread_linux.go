package proctree

import (
	"errors"

	"golang.org/x/sys/unix"
)

const getTermios = unix.TCGETS

func unreadInPipe(fd int) int {
	n, _ := unix.IoctlGetUint32(fd, unix.TIOCINQ)
	return int(n)
}

func unreadInTerminal(fd int) int {
	// What is written to the master reaches the slave through a workqueue.
	// Polling the slave waits for that; the ioctl does not.
	if !readable(fd) {
		return 0
	}
	n, _ := unix.IoctlGetUint32(fd, unix.TIOCINQ)
	if n == 0 && readable(fd) {
		return 1 // An end of input, which the ioctl leaves out.
	}
	return int(n)
}

// DiscardUnread empties the input of a terminal, given its slave side.
func DiscardUnread(fd int) {
	_ = unix.IoctlSetInt(fd, unix.TCFLSH, unix.TCIFLUSH) // it fails only once the terminal is gone
}

func readable(fd int) bool {
	set := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	for {
		if _, err := unix.Poll(set, 0); !errors.Is(err, unix.EINTR) {
			return set[0].Revents == unix.POLLIN
		}
	}
}
