package self

import (
	"os"
	"strconv"
	"strings"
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

// Umask returns the process's umask. The system call can only swap it, which
// other threads would notice.
func Umask() int {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "\nUmask:\t")
	text, _, _ := strings.Cut(rest, "\n")
	if umask, err := strconv.ParseInt(text, 8, 0); err == nil {
		return int(umask)
	}
	return swapUmask()
}
