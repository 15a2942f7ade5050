package job

import (
	"context"
	"errors"
	"time"

	"github.com/drover/drover/internal/keeper/protocol"
)

// reconnectPause keeps a caller of Fetch from spinning while a keeper cannot be reached.
const reconnectPause = 50 * time.Millisecond

// Fetch returns the output that the keeper holds for the command's caller, and
// waits if there is none yet. An empty result that has not Ended means "ask again".
func (j *Job) Fetch(ctx context.Context, call string, received protocol.Fetch) (protocol.Fetched, error) {
	reply, err := j.ask(ctx, protocol.Request{Call: call, Fetch: &received})
	switch {
	case reply.Fetched != nil:
		return *reply.Fetched, nil
	case j.Snapshot().Settled():
		return protocol.Fetched{Ended: true}, nil
	case errors.Is(err, ErrUnreachable):
		time.Sleep(reconnectPause)
		return protocol.Fetched{}, nil
	}
	return protocol.Fetched{}, err
}
