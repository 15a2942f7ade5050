package tools

import (
	"context"

	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/approvals"
	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/command/launch"
	"github.com/drover/drover/internal/keeper/jobdir"
)

// launch starts the command that a request describes, unless an earlier attempt at
// the call did, and returns once it has started. Until the call is answered,
// cancelling ctx stops a command that is not listed. With listCancelled it then stays as a session.
func (t *Tools) launch(ctx context.Context, call *api.Call, request approvals.Request, listCancelled bool) (*job.Job, error) {
	if call.Guest != nil {
		return t.find(call, call.Guest.Command)
	}
	j, err := t.guard.Start(ctx, call, request)
	if err != nil {
		return nil, err
	}
	if j.Call != call.ID { // it was found by its key, which a retry of this call may find free again
		t.jobs.RetireCall(string(call.Session), call.ID)
	}
	call.AfterReply(func(delivered bool) {
		if !delivered && j.Call == call.ID && !j.Snapshot().Listed { // one found by its key is another call's
			_ = j.Stop(jobdir.Aborted, "its call was cancelled") // if its keeper is gone, so is the command
			if listCancelled {
				j.List()
			}
		}
		j.Answered(delivered)
	})
	if err := launch.Confirm(ctx, j); err != nil {
		return nil, err
	}
	t.watcher.Follow(j)
	return j, nil
}

// isKnown reports whether a command's caller has been given its id.
func isKnown(call *api.Call, s job.Snapshot) bool {
	return s.Listed && (call.Guest == nil || !call.Guest.Unlisted)
}

func invalid(format string, args ...any) error { return wire.Refuse(wire.Invalid, format, args...) }
