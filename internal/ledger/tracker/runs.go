package tracker

import (
	"github.com/drover/drover"
	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/ledger/store"
	"github.com/drover/drover/internal/sys/crashpoint"
)

// RunEnded is told of the end of a command that has a jobdir.Record.Run, in the
// transaction that ends its task. It is for it to post the notice, whose Text is "" if none is due.
type RunEnded func(tx *store.Tx, task drover.Task, j *job.Job, notice drover.Notice) error

// OnRunEnd is called before Start.
func (t *Tracker) OnRunEnd(f RunEnded) { t.runEnded = f }

// recordRun is record for a command whose task was queued before it started.
// One that never started is left to whoever queued it, who may try again.
func (t *Tracker) recordRun(tx *store.Tx, j *job.Job, s job.Snapshot, task drover.Task) error {
	if !s.Started() || s.NeverStarted() || task.Status.Ended() {
		return nil
	}
	own := NewTask(j.Record)
	if task.Status == drover.TaskQueued {
		crashpoint.Reach(crashpoint.Backgrounded)
		task.Status, task.StartedAt, task.LastEventAt, task.ProgressSummary = own.Status, own.StartedAt, own.LastEventAt, own.ProgressSummary
		if _, err := t.ledger.Advance(tx, drover.TaskQueued, task); err != nil {
			return err
		}
	}
	if !s.Ended() {
		return nil
	}
	crashpoint.Reach(crashpoint.ExitRecorded)
	tx.OnCommit(func() { crashpoint.Reach(crashpoint.NoticeWritten) })
	task = EndedTask(task, s.Exit)
	if _, err := t.ledger.Advance(tx, drover.TaskRunning, task); err != nil {
		return err
	}
	text := ""
	if !s.EndingRead {
		text = NoticeText(j, s)
	}
	// The notice has the command's id, so that reading the ending acknowledges it.
	return t.runEnded(tx, task, j, Notice(own, text))
}
