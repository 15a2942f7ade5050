package keeper

import (
	"testing"
	"time"
)

func TestTheTimeLeftIsTheSameAfterAStepOfTheClockOrASuspend(t *testing.T) {
	for name, jump := range map[string]time.Duration{
		"no step":        0,
		"a step back":    -time.Hour,
		"a step forward": 3 * time.Second,
		"a suspend":      8 * time.Hour,
	} {
		began := time.UnixMilli(1e12)
		var c command
		c.setDeadline(began, (30 * time.Minute).Milliseconds())
		monotonic := began.Add(10 * time.Minute)
		wall := monotonic.Add(jump)

		if changed := c.restateDeadline(monotonic, wall.UnixMilli()); changed != (jump != 0) {
			t.Errorf("%s: the state changed: %t", name, changed)
		}
		shown := time.UnixMilli(c.state.DeadlineAt).Sub(wall)
		enforced := c.deadline.Sub(monotonic)
		if shown != 20*time.Minute || enforced != shown {
			t.Errorf("%s: %v are shown as left, and %v are", name, shown, enforced)
		}
		if c.restateDeadline(monotonic, wall.UnixMilli()) {
			t.Errorf("%s: it is restated twice", name)
		}
	}
}

func TestAStepOfTheClockGivesNoDeadlineToACommandWithoutOne(t *testing.T) {
	var c command
	if c.restateDeadline(time.UnixMilli(1e12), 2e12) || c.state.DeadlineAt != 0 {
		t.Errorf("its deadline is %d", c.state.DeadlineAt)
	}
}
