package hosting

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/ledger"
	"github.com/drover/drover/internal/ledger/store"
)

// maxTurns bounds a sub-agent that starts more work each time that it is woken.
const maxTurns = 100

// awaitWork is the step of the phase holding. A notice leads to another turn.
// The run succeeds once its session has neither a notice nor background work.
func (r *run) awaitWork(ctx context.Context) transition {
	var notices []drover.Notice
	err := ledger.Retry(ctx, r.host.Log, "a run waits until the ledger can be read", func() (err error) {
		notices, err = r.awaitNotices(ctx)
		return err
	})
	if err != nil || len(notices) == 0 {
		return r.decideEnding(ctx, err, nil)
	}
	if r.record.Turns >= maxTurns {
		err = fmt.Errorf("it was woken %d times, and each time started more work", maxTurns-1)
		return r.decideEnding(ctx, err, nil)
	}
	r.record.Prompt = wakePrompt(notices, true)
	r.record.Notices = withoutText(notices)
	return transition{to: due}
}

// awaitNotices claims and returns the session's next notices. It returns none if none is left to come.
func (r *run) awaitNotices(ctx context.Context) ([]drover.Notice, error) {
	h := r.host
	isWaiting, hasMerged := false, false
	for {
		pending, changed, err := h.Ledger.Pending(ctx, r.Session)
		// A run that is being stopped may have lost its work to that very stop, which is no success.
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		hasNotices := len(pending.Notices) > 0
		if err != nil || !hasNotices && !slices.ContainsFunc(pending.Tasks, holdsRunOpen) {
			return nil, err
		}
		if !isWaiting {
			isWaiting = true
			h.persist(func(tx *store.Tx) error { return r.recordProgress(tx, "Waiting for its background work", "") })
			r.enforceBudget()
		}
		if hasNotices && !hasMerged {
			hasMerged = true
			sleep(ctx, mergeWindow)
			continue
		}
		if hasNotices { // Take gives none while a reply that is on its way has claimed them
			notices, claim, err := h.Ledger.Take(ctx, string(r.Session), wakeChars, ledger.ForAnyone)
			r.claim.Release()
			r.claim = claim
			if len(notices) > 0 || err != nil {
				return notices, err
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// holdsRunOpen reports whether a task is a command or a sub-agent. The run's own task and those of schedules are not.
func holdsRunOpen(task drover.Task) bool {
	return task.Kind == ledger.KindExec || task.Runtime == ledger.RuntimeSubagent
}

// sleep returns after d, or once ctx has ended.
func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
