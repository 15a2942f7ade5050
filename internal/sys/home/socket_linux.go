package home

import (
	"fmt"
	"os"
)

func shortcut(dir string) (path string, release func(), err error) {
	// Not Getpid: /proc may belong to another PID namespace.
	pid, err := os.Readlink("/proc/self")
	if err != nil {
		return "", nil, err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return "", nil, err
	}
	return fmt.Sprintf("/proc/%s/fd/%d", pid, folder.Fd()), func() { folder.Close() }, nil
}
