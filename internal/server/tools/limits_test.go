package tools

import (
	"testing"
	"time"

	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
)

func TestWaitsAreBroughtIntoTheirRange(t *testing.T) {
	yieldOf := func(ms int64) time.Duration { return yield(&api.Call{}, wire.Exec{YieldMs: &ms}) }
	waitOf := func(client string) func(int64) time.Duration {
		return func(ms int64) time.Duration {
			condition, err := processCondition(&api.Call{Client: client}, wire.Process{Timeout: &ms})
			if err != nil {
				t.Fatal(err)
			}
			return condition.Deadline.Sub(time.Time{})
		}
	}
	for name, c := range map[string]struct {
		of          func(int64) time.Duration
		least, most int64
	}{
		"yieldMs":      {yieldOf, 10, 120_000},
		"wait":         {waitOf(""), 0, 600_000},
		"Codex's wait": {waitOf(wire.Codex), 0, 290_000},
		"poll":         {func(ms int64) time.Duration { return waitTime(wire.Process{Timeout: &ms}, 0, maxPoll) }, 0, 30_000},
	} {
		for asked, want := range map[int64]int64{c.least - 1: c.least, c.least + 1: c.least + 1, c.most - 1: c.most - 1, c.most + 1: c.most} {
			if got := c.of(asked).Milliseconds(); got != want {
				t.Errorf("%s of %d is %d, want %d", name, asked, got, want)
			}
		}
	}
}
