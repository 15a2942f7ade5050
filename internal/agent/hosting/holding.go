package hosting

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/ledger"
	"github.com/drover/drover/internal/ledger/store"
)

// awaitWork holds a sub-agent that has answered until its background work has
// ended. If there is news of that, it makes it the next prompt and reports more.
func (r *run) awaitWork(ctx context.Context) (more bool, err error) {
	h := r.host
	r.releaseHolds()
	for merged := false; ; {
		changed, released := h.Ledger.Grew(), h.Ledger.Changed()
		// A task ends in the transaction that posts its notice, so in this order neither is missed.
		deferred, deferredErr := h.Approvals.Defers(r.Session)
		outstanding, err := r.hasOutstandingWork(ctx)
		notices, peekErr := h.Ledger.Peek(string(r.Session))
		stopped, stoppedErr := r.stoppedCommands()
		// A run that is being stopped may have lost its work to the last daemon, which is no success.
		if err := cmp.Or(ctx.Err(), deferredErr, err, peekErr, stoppedErr); err != nil {
			return false, err
		}
		waiting := len(notices)+len(stopped) > 0
		if !deferred && !outstanding && !waiting {
			return false, nil
		}
		if r.unsaved != nil {
			r.save(func(tx *store.Tx) error { return r.markRunning(tx, "Waiting for its background work") })
			r.enforceBudget()
		}
		var merge, again <-chan time.Time
		if deferred && !waiting { // the end of that is no event
			again = time.After(retryPause)
		}
		if waiting && !merged {
			merge, changed, released = time.After(mergeWindow), nil, nil
		} else if waiting {
			if r.takeNotices(ctx, stopped) {
				return r.record.Turns < maxTurns, r.tooManyTurns()
			}
			merge = time.After(retryPause)
		}
		select {
		case <-merge:
			merged = true
		case <-again:
		case <-changed:
		case <-released:
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

// maxTurns bounds a sub-agent whose every wake starts more work.
const maxTurns = 100

func (r *run) tooManyTurns() error {
	if r.record.Turns < maxTurns {
		return nil
	}
	return fmt.Errorf("it was woken %d times, and each time started more work", maxTurns-1)
}

func (r *run) hasOutstandingWork(ctx context.Context) (bool, error) {
	h := r.host
	h.Ledger.CatchUp(ctx, "")
	tasks, err := store.Read(h.Store, func(q store.Querier) ([]drover.Task, error) { return ledger.LiveOf(q, r.Session) })
	return slices.ContainsFunc(tasks, func(task drover.Task) bool {
		return (task.Runtime == ledger.RuntimeSubagent || task.Kind == ledger.KindExec) && h.WillEnd(task)
	}), err
}

// WillEnd reports whether a task that has not ended is worth a wait. That of a service is not, while the service runs.
func (h *Host) WillEnd(task drover.Task) bool {
	if task.Kind != ledger.KindExec {
		return true
	}
	j := h.Jobs.Find(task.SourceID)
	return j != nil && j.HasEnded() || !h.isService(task)
}

// isService reports whether a task is a command that its session need not wait for.
func (h *Host) isService(task drover.Task) bool {
	if task.Node != "" {
		return h.elsewhere.IsService(task.SourceID)
	}
	j := h.Jobs.Find(task.SourceID)
	return j != nil && j.IsService()
}

// stoppedCommands tells of those that somebody else has stopped since the agent last spoke. They have no notices of their own.
func (r *run) stoppedCommands() (news []drover.Notice, err error) {
	tasks, err := store.Read(r.host.Store, func(q store.Querier) ([]drover.Task, error) {
		return store.Bodies[drover.Task](q, `SELECT body FROM tasks WHERE owner = ? AND body ->> 'status' = ? AND body ->> 'taskKind' = 'exec'
			AND body ->> 'endedAt' > (SELECT body ->> 'createdAt' FROM messages WHERE run_id = ? ORDER BY id DESC LIMIT 1)`, r.Session, drover.TaskCancelled, r.ID)
	})
	for _, task := range tasks {
		if !r.host.isService(task) {
			news = append(news, drover.Notice{Text: "Session " + task.SourceID + " was stopped by somebody else before it had finished."})
		}
	}
	return news, err
}

func (r *run) takeNotices(ctx context.Context, also []drover.Notice) bool {
	notices, taken, _ := r.host.Ledger.Take(ctx, string(r.Session), wakeChars, ledger.ForAnyone) // with an error there are none, and it is tried again
	release := taken.Release
	if len(notices)+len(also) == 0 {
		return false
	}
	r.releaseHolds = release
	r.record.Phase, r.record.Prompt, r.record.Notices = due, wakePrompt(append(also, notices...), true), withoutText(notices)
	r.save(func(*store.Tx) error { return nil })
	return true
}
