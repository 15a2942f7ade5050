package tracker

import (
	"context"
	"errors"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/ledger"
)

// CatchUp implements ledger.Worker.
func (t *Tracker) CatchUp(ctx context.Context, session string) {
	t.mu.Lock()
	var awaited *batch
	for _, b := range []*batch{t.writing, t.next} {
		if b != nil && t.concerns(b, session) {
			awaited = b
		}
	}
	patience := catchUpTimeout
	if awaited != nil && t.failure != nil { // it may have been mended just now
		if awaited = t.next; session != "" {
			patience = retryTimeout
		}
	}
	if awaited == t.next {
		nudge(t.hurry)
		nudge(t.wake)
	}
	t.mu.Unlock()
	if awaited == nil {
		return
	}
	select {
	case <-awaited.done:
	case <-ctx.Done():
	case <-time.After(patience):
	}
}

// concerns reports whether a batch may change the ledger, or with a session what that can take from its
// inbox. So a reply that tells of an ending, and holds its notice, does not wait for the database.
func (t *Tracker) concerns(b *batch, session string) bool {
	for j := range b.jobs {
		if session == "" || j.Session == session && j.HasEnded() && !t.ledger.IsHeld(noticeID(j)) {
			return true
		}
	}
	return b.everything
}

// Failure returns why the ledger is behind, or nil if it is not.
func (t *Tracker) Failure() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.failure
}

// HoldNotice keeps the notice of a command's end off every result until release is called.
func (t *Tracker) HoldNotice(j *job.Job) (release func()) {
	return t.ledger.Hold(noticeID(j))
}

func noticeID(j *job.Job) string { return ledger.NoticeID(ledger.TaskID(runID(j.ID))) }

// EndingRead says that a command's owner knows of its ending, and acknowledges its notice, written or not.
func (t *Tracker) EndingRead(j *job.Job) {
	if j.MarkEndingRead(); j.Snapshot().Background {
		t.ledger.Acknowledge(Notice(NewTask(j.Record), ""))
	}
}

// Cancel implements ledger.Worker.
func (t *Tracker) Cancel(ctx context.Context, task drover.Task) error {
	j := t.jobs.Find(task.SourceID)
	if j == nil {
		return errors.New("its command is unknown")
	}
	return j.Kill(ctx)
}

// Stale implements ledger.Worker. Age alone is no sign: the keeper can be asked.
func (t *Tracker) Stale(task drover.Task) string {
	j := t.jobs.Find(task.SourceID)
	if j == nil {
		return "its command is unknown"
	}
	switch s := j.Snapshot(); {
	case s.Ended() && t.Failure() != nil:
		return "it has ended, but " + t.Failure().Error()
	case !s.Ended() && s.DeadlineAt != 0 && time.Since(time.UnixMilli(s.DeadlineAt)) > job.KillTimeout:
		return "it is long past its deadline"
	case !s.Ended() && !j.Reachable():
		return job.ErrUnreachable.Error()
	}
	return ""
}
