package job

import (
	"context"
	"slices"
	"time"

	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/keeper/mask"
	"github.com/drover/drover/internal/keeper/protocol"
	"github.com/drover/drover/internal/keeper/spool"
)

// Agents returns the jobs that are hosted agents. No caller sees them, and each stays until it is removed.
func (m *Manager) Agents() []*Job {
	return slices.DeleteFunc(m.all(), func(j *Job) bool { return !j.Agent })
}

// OpenStream returns an agent's standard output up to this instant. The caller closes it.
func (s Snapshot) OpenStream() *spool.Log { return spool.Open(jobdir.StreamDir(s.dir), s.Stream) }

// Secrets returns what must be masked in an agent's standard output. It is nil if its keeper has gone with them.
func (j *Job) Secrets() *mask.Set { return j.secrets.Load() }

// InheritedEnv returns the Start.CallerEnv that an earlier daemon left with an agent's keeper.
func (j *Job) InheritedEnv() []byte {
	if env := j.callerEnv.Load(); env != nil {
		return *env
	}
	return nil
}

// Commit lets the keeper free an agent's standard output before offset.
func (j *Job) Commit(offset int64) error { return j.tell(protocol.Request{Commit: offset}) }

// MarkService says that a caller has seen the command become ready. It then loses its default deadline.
func (j *Job) MarkService() {
	if j.IsService() {
		return
	}
	// The daemon keeps a mark of its own, since a keeper of an earlier release ignores Ready.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second) // a frozen keeper acts when it thaws
	defer cancel()
	_, _ = j.probe(ctx, protocol.Probe{Ready: true})
	j.mark(func(marks *jobdir.Marks) { marks.Service = true })
	if j.Snapshot().Background {
		j.manager.onChange(j)
	}
}

// IsService reports whether the command was seen to become ready, so that nobody waits for its end.
func (j *Job) IsService() bool { return j.Snapshot().Service }

// MarkStoppedByOwner says that the command's own session is about to stop it, and so needs no notice of that.
func (j *Job) MarkStoppedByOwner() {
	if !j.HasEnded() {
		j.mark(func(marks *jobdir.Marks) { marks.StoppedByOwner = true })
	}
}

// IsRemoved reports whether Remove has been called, by this daemon or an earlier one.
func (j *Job) IsRemoved() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.marks.Removed
}
