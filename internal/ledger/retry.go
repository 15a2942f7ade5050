package ledger

import (
	"context"
	"log/slog"
	"time"
)

// retryPause is the time between attempts at something that failed, such as a write to a full disk.
const retryPause = 500 * time.Millisecond

// Retry runs step until it succeeds, and logs its first failure under the message trouble.
// The first attempt is always made. If ctx ends before a success, Retry returns the last failure.
func Retry(ctx context.Context, log *slog.Logger, trouble string, step func() error) error {
	for attempt := 0; ; attempt++ {
		err := step()
		if err == nil || ctx.Err() != nil {
			return err
		}
		if attempt == 0 {
			log.Warn(trouble, "error", err)
		}
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
			return err
		}
	}
}
