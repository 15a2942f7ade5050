package claude

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/drover/drover/internal/sys/proctree"
)

const (
	killGrace = 3 * time.Second
	// A tree is polled at these intervals, since only a process's parent is told of its exit.
	firstSweep, slowestSweep = 2 * time.Millisecond, 40 * time.Millisecond
)

// tree is a CLI and all that it has started. Each Bash command has a session of
// its own, so no group holds them, and a library cannot make its host a
// subreaper, so orphans leave the tree. They keep the mark.
type tree struct {
	root proctree.ID
	mark string // an entry of the environment
}

// end returns once no member is left, or some have long outlasted SIGKILL.
func (t *tree) end() error {
	began := time.Now()
	known := []proctree.ID{t.root}
	warned := map[proctree.ID]bool{}
	for pause := firstSweep; ; pause = min(2*pause, slowestSweep) {
		members, err := proctree.Survivors(append(known, t.marked()...), t.root.PID)
		if len(members) == 0 && err == nil {
			return nil
		}
		waited := time.Since(began)
		known = known[:1]
		for _, member := range members {
			known = append(known, member.ID)
			switch {
			case waited > killGrace:
				err = errors.Join(err, member.Signal(syscall.SIGKILL))
			case !warned[member.ID]:
				warned[member.ID] = true
				err = errors.Join(err, member.Signal(syscall.SIGTERM), member.Signal(syscall.SIGCONT))
			}
		}
		if waited > 2*killGrace {
			left := fmt.Errorf("%d of its processes are left", len(members))
			return errors.Join(left, err, t.root.Signal(syscall.SIGKILL))
		}
		time.Sleep(pause)
	}
}

func (t *tree) marked() []proctree.ID {
	var marked []proctree.ID
	for _, pid := range listProcesses() {
		// A process that is older than the CLI cannot descend from it, so its environment is not read.
		if id, err := proctree.Identify(pid); err == nil && id.Start >= t.root.Start && inherited(pid, t.mark) {
			marked = append(marked, id)
		}
	}
	return marked
}
