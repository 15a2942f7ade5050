package keeper

import (
	"time"

	"github.com/drover/drover/internal/keeper/protocol"
)

// setDeadline sets the deadline on the monotonic clock, which neither a step of the wall clock nor a suspend moves.
func (c *command) setDeadline(now time.Time, timeoutMs int64) {
	c.deadline = time.Time{}
	c.state.DeadlineAt = 0
	if timeoutMs > 0 {
		c.deadline = now.Add(time.Duration(timeoutMs) * time.Millisecond)
		c.state.DeadlineAt = c.deadline.UnixMilli()
	}
}

// restateDeadline keeps the published deadline, which is a time of the wall clock, at the time that is really left.
// It takes the monotonic clock from now and the wall clock from wallMs, and reports whether it changed the state.
func (c *command) restateDeadline(now time.Time, wallMs int64) bool {
	if c.state.DeadlineAt == 0 {
		return false
	}
	deadlineAt := wallMs + c.deadline.Sub(now).Milliseconds()
	drift := time.Duration(deadlineAt-c.state.DeadlineAt) * time.Millisecond
	if drift.Abs() < protocol.ClockTolerance {
		return false
	}
	c.state.DeadlineAt = deadlineAt
	return true
}
