package self

import (
	"os"
	"syscall"
)

// Executable returns a path that runs this very binary, even after its file
// was replaced or deleted.
func Executable() (string, error) {
	return "/proc/self/exe", nil
}

// SetName sets what ps and top show, which would otherwise be "exe".
func SetName(name string) {
	_ = os.WriteFile("/proc/self/comm", []byte(name), 0) // only cosmetic
}

// Socketpair returns two connected sockets that no child inherits.
func Socketpair() ([2]int, error) {
	return syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
}
