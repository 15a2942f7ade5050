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

// Path returns a path by which other programs can run this binary: its file,
// or if that was replaced or deleted, one that lasts as long as this process.
func Path() string {
	path, err := os.Executable()
	file, fileErr := os.Stat(path)
	running, runningErr := os.Stat("/proc/self/exe")
	if err != nil || fileErr != nil || runningErr == nil && !os.SameFile(file, running) {
		return "/proc/" + strconv.Itoa(os.Getpid()) + "/exe"
	}
	return path
}
