package watch

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover/drover/internal/command/job"
)

func TestSilenceIsMeasuredAcrossAStepOfTheClock(t *testing.T) {
	for _, step := range []time.Duration{-time.Hour, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			w := waiter{Condition: Condition{Quiet: time.Minute}}
			w.begin(time.Now(), time.Now().Add(-step))
			if pause := time.Until(w.sampleAt); pause > minPause {
				t.Errorf("after a step of %v, the first sample is %v away", step, pause)
			}

			time.Sleep(time.Second)
			var s job.Snapshot
			s.Log.Size = 1
			s.LastOutputAt = time.Now().Add(-step).UnixMilli()
			w.quietAt(s)
			time.Sleep(time.Second)
			if left := time.Until(w.quietAt(s)); left != 59*time.Second {
				t.Errorf("after a step of %v, %v of silence are left", step, left)
			}
		})
	}
}

func TestAStoredDeadlineIsPutOnTheMonotonicClock(t *testing.T) {
	now := time.Now()
	stored := now.Add(time.Minute).Round(0)
	w := waiter{Condition: Condition{Deadline: stored}}
	w.begin(now, now)
	if hasMonotonic := strings.Contains(w.Deadline.String(), " m="); !hasMonotonic || !w.Deadline.Equal(stored) {
		t.Errorf("the deadline %v became %v", stored, w.Deadline)
	}
}
