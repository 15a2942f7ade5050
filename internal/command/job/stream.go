package job

import (
	"slices"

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

// MarkService says that the command is meant to run on, since a caller has seen it become ready.
func (j *Job) MarkService() {
	if !j.IsService() {
		j.mark(func(marks *jobdir.Marks) { marks.Service = true })
	}
}

// IsService reports whether nobody is waiting for the command's end: it has no deadline, or was seen to become ready.
func (j *Job) IsService() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.marks.Service || j.state.Service || j.state.Shell.PID != 0 && j.state.DeadlineAt == 0
}

// IsRemoved reports whether Remove has been called, by this daemon or an earlier one.
func (j *Job) IsRemoved() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.marks.Removed
}
