//go:build linux && !amd64

package proctree

// arm64 lacks these older calls. No system call has these numbers.
const (
	sysPoll = -2 - iota
	sysSelect
	sysEpollWait
)
