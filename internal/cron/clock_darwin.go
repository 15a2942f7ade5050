package cron

import (
	"context"
	"time"
)

// sleepUntil looks at the wall clock now and then. Go's timers stand still while
// the machine is suspended, and miss a step of the clock.
func (wallClock) sleepUntil(ctx context.Context, at time.Time) error {
	const checkInterval = 15 * time.Second
	for time.Until(at) > 0 {
		select {
		case <-time.After(min(time.Until(at), checkInterval)):
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}
