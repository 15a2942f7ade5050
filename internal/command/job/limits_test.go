package job

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/sys/home"
	"github.com/drover/drover/internal/testing/testenv"
)

func TestAFinishedCommandStaysUntilItsLastMillisecond(t *testing.T) {
	const cleanup = 30 * time.Minute
	done := time.UnixMilli(1)
	read := jobdir.Marks{Listed: true, EndingRead: true}
	for name, c := range map[string]struct {
		job   *Job
		stays time.Duration
	}{
		"read":              {&Job{marks: read, readAt: done}, cleanup},
		"read late":         {&Job{marks: read, readAt: done.Add(time.Hour)}, time.Hour + cleanup/6},
		"unread":            {&Job{marks: jobdir.Marks{Listed: true}}, 7 * 24 * time.Hour},
		"kept for a repeat": {&Job{retryUntil: done}, 10 * time.Minute},
	} {
		c.job.CleanupMs, c.job.state.DoneAt = cleanup.Milliseconds(), done.UnixMilli()
		end := done.Add(c.stays)
		if before, at := c.job.spent(end.Add(-time.Millisecond)), c.job.spent(end); before || !at {
			t.Errorf("%s: it is spent just before %v: %t, and then: %t", name, c.stays, before, at)
		}
	}
}

func TestPastTenThousandFinishedCommandsTheOldestGoes(t *testing.T) {
	testenv.Slow(t, "its inputs are large")
	m := &Manager{home: home.Dir(t.TempDir()), log: slog.New(slog.DiscardHandler), jobs: map[string]*Job{}}
	m.sweeper.init(Unlimited)
	first := time.Now().UnixMilli()
	for i := range int64(10_001) {
		id := fmt.Sprint(i)
		j := m.inheritLocked(jobdir.Record{ID: id}, jobdir.State{ID: id, Exit: &jobdir.Exit{Reason: jobdir.Exited}, DoneAt: first + i})
		j.marks.Listed = true
	}
	m.sweep()
	if oldest, next := m.Get("0"), m.Get("1"); oldest != nil || next == nil {
		t.Errorf("the oldest stays: %t, and the next: %t", oldest != nil, next != nil)
	}
}

func TestPast256ReadersAnotherThanTheOwnerIsForgotten(t *testing.T) {
	readers := map[string]int{"owner": 1}
	for n := 2; n <= 257; n++ {
		reader := fmt.Sprint(n)
		if readers = with(readers, "owner", reader, 1); len(readers) != min(n, 256) || readers["owner"]+readers[reader] != 2 {
			t.Fatalf("of %d readers, these are known: %v", n, readers)
		}
	}
}
