package proctree

import (
	"errors"
	"syscall"
)

// Peer returns the process at the other end of a Unix socket. Its pid is 0 if it is outside this PID namespace.
func Peer(socket syscall.Conn) (pid, uid int, err error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, 0, err
	}
	var readErr error
	err = raw.Control(func(fd uintptr) {
		pid, uid, readErr = credentials(int(fd))
	})
	return pid, uid, errors.Join(err, readErr)
}
