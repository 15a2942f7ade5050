package job

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drover/drover/internal/jobdir"
	"github.com/drover/drover/internal/keeper/protocol"
	"github.com/drover/drover/internal/spool"
)

// Job is one command. Its Record never changes.
type Job struct {
	jobdir.Record
	manager *Manager
	dir     string
	serial  int64         // orders jobs that started in the same millisecond
	sent    chan struct{} // closed once requests may follow the start

	drainMu sync.Mutex // makes concurrent polls take turns; taken before mu
	storeMu sync.Mutex // orders writes to the folder; taken before mu

	mu      sync.Mutex
	state   jobdir.State
	changed chan struct{} // closed and replaced at each change of state
	link    *link         // nil once the keeper is released, or while it cannot be reached
	marks   jobdir.Marks
	unsaved bool             // the disk refused the marks
	drained map[string]int64 // as marks.Polled, with the replies that are in flight
	holders int              // the calls that need it and are not yet answered
	// heldUntil keeps an unlisted job for a retry of its call.
	heldUntil time.Time
	stopping  bool
	forgotten bool
	prompts   map[string]protocol.Prompt // the last that each session was told of
}

var serials atomic.Int64

func (m *Manager) newJob(record jobdir.Record, state jobdir.State, marks jobdir.Marks) *Job {
	marks.Listed = marks.Listed || record.Background
	j := &Job{
		Record: record, manager: m, dir: m.home.Job(record.ID), serial: serials.Add(1),
		sent: make(chan struct{}), changed: make(chan struct{}), state: state, marks: marks,
	}
	if !state.Done() {
		m.running.Add(1)
	}
	m.logBytes.Add(j.storedBytes())
	return j
}

// Snapshot is a job at one instant.
type Snapshot struct {
	jobdir.State
	// Listed says that a caller was given its id; a foreground command is not listed.
	Listed bool
	// Evicted says that its log was deleted to make room.
	Evicted bool
	// Changed is closed when the snapshot is out of date.
	Changed <-chan struct{}

	dir string
}

// Started reports whether the command has started, or failed to.
func (s Snapshot) Started() bool { return s.Shell.PID != 0 || s.Ended() }

// Ended reports whether the shell has ended. Other processes may linger.
func (s Snapshot) Ended() bool { return s.Exit != nil }

// OpenLog returns the output up to this instant. The caller closes it.
func (s Snapshot) OpenLog() *spool.Log { return spool.Open(s.dir, s.Log) }

// Snapshot returns the job as it is now.
func (j *Job) Snapshot() Snapshot {
	j.mu.Lock()
	defer j.mu.Unlock()
	s := Snapshot{State: j.state, Listed: j.marks.Listed, Evicted: j.marks.Evicted, Changed: j.changed, dir: j.dir}
	if s.Evicted {
		s.Log = spool.Extent{Size: s.Log.Size, Lines: s.Log.Lines}
	}
	return s
}

// Await waits until ready holds. If ctx ends first, it returns the latest
// snapshot and the cause.
func (j *Job) Await(ctx context.Context, ready func(Snapshot) bool) (Snapshot, error) {
	for {
		s := j.Snapshot()
		if ready(s) {
			return s, nil
		}
		if ctx.Err() != nil {
			return s, context.Cause(ctx)
		}
		select {
		case <-s.Changed:
		case <-ctx.Done():
		}
	}
}

// update takes a new state from the keeper, or from the folder of one that is gone.
func (j *Job) update(state jobdir.State) {
	j.mu.Lock()
	if !j.state.Done() {
		before := j.storedBytes()
		j.state = state
		j.manager.noteLogBytes(j.storedBytes() - before)
		if state.Done() {
			j.manager.running.Add(-1)
		}
		close(j.changed)
		j.changed = make(chan struct{})
	}
	j.mu.Unlock()
	if state.Done() {
		j.settle()
	}
}

// storedBytes is the job's share of the disk. The caller holds mu.
func (j *Job) storedBytes() int64 {
	if j.marks.Evicted || j.forgotten {
		return 0
	}
	return j.state.Log.Stored
}

func (j *Job) setLink(l *link) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.link = l
}
