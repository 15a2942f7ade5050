package job

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drover/drover/internal/jobdir"
	"github.com/drover/drover/internal/spool"
)

const (
	// sweepInterval only delays the freeing of space: an expired job is hidden at once.
	sweepInterval = 30 * time.Second
	// sweepPause bounds the work while running commands alone are past the total.
	sweepPause = 50 * time.Millisecond
	// maxFinished bounds the finished jobs that are kept. Past it the oldest go.
	maxFinished = 10_000
)

// sweeper decides when to look for jobs that have expired and logs to evict.
type sweeper struct {
	limit   atomic.Int64 // on the bytes of all logs together
	wake    chan struct{}
	stopped chan struct{}
	stop    func()
}

func (s *sweeper) init(limit int64) {
	s.wake, s.stopped = make(chan struct{}, 1), make(chan struct{})
	s.stop = sync.OnceFunc(func() { close(s.stopped) })
	s.limit.Store(limit)
}

// Unlimited is the bound under which no log is evicted.
const Unlimited = math.MaxInt64

// SetMaxTotalLogBytes changes the bound on all logs together.
func (m *Manager) SetMaxTotalLogBytes(limit int64) {
	if m.sweeper.limit.Swap(limit) != limit {
		m.noteLogBytes(0)
	}
}

func (m *Manager) noteLogBytes(change int64) {
	if m.logBytes.Add(change) > m.sweeper.limit.Load() {
		select {
		case m.sweeper.wake <- struct{}{}:
		default:
		}
	}
}

func (m *Manager) sweepLoop() {
	tick := time.NewTicker(sweepInterval)
	defer tick.Stop()
	for {
		m.sweep()
		time.Sleep(sweepPause)
		select {
		case <-tick.C:
		case <-m.sweeper.wake:
		case <-m.sweeper.stopped:
			return
		}
	}
}

func (m *Manager) sweep() {
	type finishedJob struct {
		*Job
		doneAt, stored int64
	}
	var finished []finishedJob
	for _, j := range m.all() {
		j.settle()
		j.mu.Lock()
		unsaved := j.unsaved
		if j.state.Done() && !j.forgotten && j.holders == 0 && !j.Agent {
			finished = append(finished, finishedJob{j, j.state.DoneAt, j.storedBytes()})
		}
		j.mu.Unlock()
		if unsaved {
			j.mark(func(*jobdir.Marks) {})
		}
	}
	slices.SortFunc(finished, func(a, b finishedJob) int { return cmp.Compare(a.doneAt, b.doneAt) })
	for i, j := range finished {
		switch {
		case i < len(finished)-maxFinished:
			j.Remove()
		case j.stored > 0 && m.logBytes.Load() > m.sweeper.limit.Load():
			j.evict()
		}
	}
}

// evict deletes the log. The job stays, with its ending.
func (j *Job) evict() {
	j.mark(func(marks *jobdir.Marks) { marks.Evicted = true })
	if err := spool.Remove(j.dir); err != nil {
		j.manager.log.Warn("cannot evict a log", "id", j.ID, "error", err)
	}
}
