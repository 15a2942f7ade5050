package protocol

import (
	"errors"
	"fmt"
	"syscall"
)

// NameLimit adds to an error from starting a process the limit that caused it.
func NameLimit(err error) error {
	switch {
	case errors.Is(err, syscall.EAGAIN):
		return fmt.Errorf("%w: no more processes are allowed (ulimit -u, or the cgroup's pids.max)", err)
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		return fmt.Errorf("%w: no more file descriptors are allowed (ulimit -n)", err)
	}
	return err
}
