package job

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/keeper/spool"
)

const (
	// sweepInterval only delays the freeing of space: an expired job is hidden at once.
	sweepInterval = 30 * time.Second
	// sweepPause bounds the work while running commands alone are past the total.
	sweepPause = 50 * time.Millisecond
	// maxFinished bounds the finished jobs that are kept. Past it the oldest go, the unread ones last.
	maxFinished = 10_000
	// The logs of finished commands keep 1/finishedShare of the bound on all logs, whatever running commands write.
	finishedShare = 4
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

// finishedJob is a job that is done, as one sweep saw it.
type finishedJob struct {
	*Job
	doneAt, stored int64
}

func (m *Manager) sweep() {
	var read, unread []finishedJob
	for _, j := range m.all() {
		j.settle()
		j.mu.Lock()
		unsaved := j.unsaved
		if j.state.Done() && !j.forgotten && j.holders == 0 && !j.Agent {
			finished := finishedJob{j, j.state.DoneAt, j.storedBytes()}
			if j.marks.EndingRead {
				read = append(read, finished)
			} else {
				unread = append(unread, finished)
			}
		}
		j.mu.Unlock()
		if unsaved {
			j.mark(func(*jobdir.Marks) {})
		}
	}
	read = keepNewest(read, maxFinished-len(unread))
	unread = keepNewest(unread, maxFinished)

	limit := m.sweeper.limit.Load()
	runningBytes := m.logBytes.Load() - storedBy(read) - storedBy(unread)
	evictDownTo(read, max(limit-runningBytes, limit/finishedShare)-storedBy(unread))

	// Only other unread logs can push an unread one out, and the largest go first.
	slices.SortStableFunc(unread, func(a, b finishedJob) int { return cmp.Compare(b.stored, a.stored) })
	evictDownTo(unread, limit)
}

// keepNewest removes all but the newest n jobs, and returns those, oldest first.
func keepNewest(jobs []finishedJob, n int) []finishedJob {
	slices.SortFunc(jobs, func(a, b finishedJob) int { return cmp.Compare(a.doneAt, b.doneAt) })
	excess := min(max(len(jobs)-n, 0), len(jobs))
	for _, j := range jobs[:excess] {
		j.Remove()
	}
	return jobs[excess:]
}

func storedBy(jobs []finishedJob) (bytes int64) {
	for _, j := range jobs {
		bytes += j.stored
	}
	return bytes
}

// evictDownTo evicts the logs of jobs, in their order, until the rest fit in room.
func evictDownTo(jobs []finishedJob, room int64) {
	stored := storedBy(jobs)
	for _, j := range jobs {
		if j.stored > 0 && stored > room {
			j.evict()
			stored -= j.stored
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
