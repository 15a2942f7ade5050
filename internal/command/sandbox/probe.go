package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
)

// Probe runs a shell under the namespaces and mounts that every sandbox has, and says why it cannot.
func Probe(ctx context.Context) error {
	if runtime.GOOS != "linux" {
		return errors.New("only Linux has bubblewrap")
	}
	v := view{"/proc": private, "/dev": private, "/tmp": private}
	path, err := findBubblewrap(v)
	if err != nil {
		return err
	}
	args := append(arguments(v, os.TempDir(), false), "/bin/sh", "-c", ":")
	if output, err := exec.CommandContext(ctx, path, args[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s cannot make a sandbox (%w): %s", path, err, bytes.TrimSpace(output))
	}
	return nil
}
