package self

import (
	"os"
	"syscall"
)

// Executable returns the path of this binary. macOS has no way to run it once
// that file is gone.
func Executable() (string, error) {
	return os.Executable()
}

// SetName does nothing: ps shows argv[0].
func SetName(string) {}

// Socketpair returns two connected sockets that no child inherits.
func Socketpair() ([2]int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	return fds, err
}

// Umask returns the process's umask.
func Umask() int { return swapUmask() }

// Path returns a path by which other programs can run this binary.
func Path() string {
	path, _ := os.Executable() // starting "" fails with the cause
	return path
}
