//go:build crashpoints

package crashpoint

import (
	"os"
	"path/filepath"
	"syscall"
)

var home = "." // a keeper runs there

// Watch says where the triggers are. It is called before any point is reached.
func Watch(dir string) { home = dir }

// Reach kills the process if the point is armed.
func Reach(point Point) {
	if syscall.Unlink(filepath.Join(home, point.Trigger())) == nil {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
}
