package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/command/shell"
	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/ledger"
	"github.com/drover/drover/internal/ledger/store"
	"github.com/drover/drover/internal/ledger/tracker"
)

// task is a command's, less its ending.
func (r *record) task() drover.Task {
	task := tracker.NewTask(jobdir.Record{ID: r.ID, Session: r.Session, StartedAt: int64(r.CreatedAt)})
	if task.Node = r.node(); r.hasJob() {
		task.StartedAt, task.LastEventAt = r.Status.Job.StartedAt, r.Status.Job.StartedAt
	} else {
		task.Status, task.StartedAt, task.ProgressSummary = drover.TaskQueued, 0, "Waiting for a node"
	}
	return task
}

// recordTask brings a background command's task and notice up to date.
func (f *Fleet) recordTask(tx *store.Tx, r *record) error {
	if !r.Background {
		return nil
	}
	task := r.task()
	stored, err := ledger.Find(tx, task.ID)
	if err == nil && stored == nil {
		stored, err = new(task), f.Ledger.Add(tx, task)
	}
	if err != nil {
		return err
	}
	if exit := r.Status.Exit; exit != nil {
		if task = tracker.EndedTask(task, exit); r.Status.Refusal != nil {
			task.Error = "Command not started: " + exit.Detail
		}
	} else if stored.Status == task.Status && stored.Node == task.Node {
		return nil
	}
	won, err := f.Ledger.Advance(tx, stored.Status, task)
	if text := r.noticeText(); won && err == nil && text != "" && r.ReadAt == 0 && !r.Removed {
		return f.Ledger.Post(tx, tracker.Notice(task, text), r.Client)
	}
	return err
}

func (r *record) noticeText() string {
	switch exit := r.Status.Exit; {
	case exit == nil || exit.Reason == jobdir.Cancelled:
		return ""
	case !r.hasJob():
		return fmt.Sprintf("Session %s (%s) %s.", r.ID, shell.Name(r.Command), r.endingText())
	case r.Status.Notice != "":
		return "On node " + r.Worker.Node + ": " + r.Status.Notice
	}
	return ""
}

// endingText follows "the command".
func (r *record) endingText() string {
	switch exit := r.Status.Exit; {
	case r.Status.Refusal != nil:
		return "was not started: " + exit.Detail
	case exit.Reason == jobdir.Cancelled && !r.hasJob():
		return "was cancelled before it started"
	default:
		return exit.String()
	}
}

// holdNotice keeps a remote job's notice off the answer to a call, and off all others until that has been sent.
func (f *Fleet) holdNotice(call *api.Call, r *record) {
	release := f.Ledger.Hold(tracker.Notice(r.task(), "").ID)
	call.AfterReply(func(bool) { release() })
}

// tellsEnding makes a call's answer the owner's reading of an ending.
func (f *Fleet) tellsEnding(call *api.Call, e *remoteJob) {
	r := e.load()
	if r.Session != string(call.Session) || r.ReadAt != 0 {
		return
	}
	notice := tracker.Notice(r.task(), "")
	release := f.Ledger.Hold(notice.ID)
	call.AfterReceipt(func(delivered bool) {
		defer release()
		if delivered && f.markRead(e) && r.Background {
			f.Ledger.Acknowledge(notice)
		}
	})
}

// markRead reports whether the ending was unread. If the disk refuses, the remote job only stays longer.
func (f *Fleet) markRead(e *remoteJob) (wasUnread bool) {
	_ = e.change(func(r *record) {
		if wasUnread = r.ReadAt == 0; wasUnread {
			r.ReadAt = now()
		}
	})
	return wasUnread
}

// acknowledged lets the log of a command expire once its notice has been read.
func (f *Fleet) acknowledged(notice drover.Notice) {
	if e := f.remoteJobs.get(notice.JobID); e != nil && e.load().ReadAt == 0 {
		go func() {
			if r := e.load(); f.markRead(e) && r.hasJob() {
				_, _ = f.ask(f.life, r.Worker, request{Inquiry: &inquiry{ID: r.ID, Nonce: r.Nonce, Read: true}}) // else it expires later
			}
		}()
	}
}

// taskWorker is the Fleet as the ledger sees it.
type taskWorker struct{ fleet *Fleet }

// CatchUp has nothing to wait for: the ledger is written before anybody learns of a change.
func (taskWorker) CatchUp(context.Context, string) {}

func (w taskWorker) Cancel(ctx context.Context, task drover.Task) error {
	e := w.fleet.remoteJobs.get(task.SourceID)
	if e == nil {
		return errors.New("its command is unknown")
	}
	return e.cancel(ctx)
}

func (w taskWorker) Stale(task drover.Task) string {
	const longQueue = 10 * time.Minute
	switch e := w.fleet.remoteJobs.get(task.SourceID); {
	case e == nil:
		return "its command is unknown"
	case e.trouble() != nil:
		return unreachable(e.load(), e.trouble()).Error()
	case task.Status == drover.TaskQueued && time.Since(task.CreatedAt.Time()) > longQueue:
		return "it has long waited for a node"
	}
	return ""
}
