package hosting

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/command/output"
	"github.com/drover/drover/internal/ledger"
	"github.com/drover/drover/internal/ledger/store"
)

const (
	// skipAnnouncement is the reply of a sub-agent that has nothing to tell.
	skipAnnouncement = "ANNOUNCE_SKIP"
	maxErrorChars    = 4000
)

// finish ends the run. Whatever goes with it is stopped first, so that an ended task has nothing left running.
func (r *run) finish(failure error, hadTurn bool) {
	h, result := r.host, &r.record.Result
	stop, stopped := errors.AsType[Stop](failure)
	status := drover.TaskSucceeded
	if result.Status = drover.RunOK; failure != nil {
		status, result.Status = cmp.Or(stop.Status, drover.TaskFailed), drover.RunError
		result.Error, _ = output.Cut(r.secrets.Text(failure.Error()), maxErrorChars)
	}
	if _, isLost := errors.AsType[lostError](failure); isLost {
		status = drover.TaskLost
	}
	if stopped {
		result.Reply = r.lastWords()
	}
	result.Partial = failure != nil && result.Reply != ""
	deletes := r.Child != nil && r.Child.DeleteAfter
	if hadTurn && r.Session.IsDelegate() {
		r.retire(failure == nil)
	}
	if stopped || failure != nil && r.Session.IsDelegate() {
		reason := Stop{Status: drover.TaskCancelled, Reason: "its requester's run was stopped", Orphaned: stop.Orphaned || deletes}
		_, _ = h.Stop(context.Background(), reason, func(other RunInfo) bool { return other.Child != nil && other.Child.ParentRun == r.ID })
		h.killServices(r.hasSpawned)
	}
	if hadTurn && r.Session.IsDelegate() && (failure != nil || deletes) {
		h.killCommands(r.Session)
	}

	result.EndedAt, r.record.Phase, r.record.Prompt, r.record.Notices = now(), "", "", nil
	hadSecrets := len(r.record.Secrets) > 0
	r.record.Secrets = nil
	r.save(func(tx *store.Tx) error {
		if hadSecrets {
			tx.DeletesPrivateText()
		}
		return errors.Join(r.endTask(tx, status, stop.Orphaned), h.Approvals.Withdraw(tx, r.ID),
			r.closeSession(tx, stopped && hadTurn || failure != nil && r.IsWake, deletes), h.publish(tx, *result, result.Status))
	})
	r.enforceBudget()
}

// retire stops a sub-agent's process. Its answer is stored first, since the next daemon could not read that again.
func (r *run) retire(answered bool) {
	if answered && r.unsaved != nil {
		r.save(func(*store.Tx) error { return nil })
	}
	if r.record.Phase == holding {
		_ = r.place.openIdle() // it may be the last daemon's; one that cannot be opened has been stopped
	}
	r.place.cool()
}

// lastWords returns what the agent had said when it was stopped.
func (r *run) lastWords() string {
	if saying, _ := r.speech(); saying != "" {
		return saying
	}
	last, _ := r.host.readMessages(`run_id = ? AND body ->> 'role' = ? AND body ->> 'text' != '' ORDER BY id DESC LIMIT 1`, r.ID, drover.RoleAssistant)
	if len(last) == 0 { // also if they cannot be read: the ending matters more
		return ""
	}
	return last[0].Text
}

// closeSession leaves the session as the run's end should. quiet keeps the notices that it has now from waking it.
func (r *run) closeSession(tx *store.Tx, quiet, deletes bool) error {
	if deletes {
		return r.host.erase(tx, r.Session)
	}
	return changeSession(tx, r.Session, func(s *sessionRecord) {
		if quiet {
			s.Wakes.After = now()
		}
		if r.Session.IsDelegate() {
			s.ArchiveAt = now() + drover.Instant(archiveAfter.Milliseconds())
		}
	})
}

// endTask ends the run's task, and in the same transaction announces a sub-agent. Only one daemon can win that.
func (r *run) endTask(tx *store.Tx, status drover.TaskStatus, orphaned bool) error {
	h, result := r.host, r.record.Result
	task, err := ledger.Find(tx, r.ID)
	if task == nil {
		return err
	}
	from := task.Status
	task.Status, task.EndedAt, task.Error, task.ProgressSummary = status, result.EndedAt, result.Error, ""
	task.TerminalSummary, task.Detail = "Agent "+outcomeText(status), &drover.TaskDetail{Usage: result.Usage}

	var notice *drover.Notice
	switch silent := status == drover.TaskSucceeded && strings.TrimSpace(result.Reply) == skipAnnouncement; {
	case r.Child == nil || silent:
		task.DeliveryStatus = ledger.DeliveryNotApplicable
	case orphaned:
		task.DeliveryStatus = ledger.DeliveryParentMissing
	default:
		task.DeliveryStatus = ledger.DeliveryQueued
		notice = &drover.Notice{
			ID: ledger.NoticeID(task.ID), SessionKey: task.OwnerKey, Kind: ledger.NoticeSubagent, TaskID: task.ID,
			Text: Announcement(*task, result, r.Child.ReplyChars), CreatedAt: now(),
		}
	}
	if won, err := h.Ledger.Advance(tx, from, *task); !won || err != nil {
		return err
	}
	if notice != nil {
		err = h.Ledger.Post(tx, *notice, r.Child.Client)
	}
	delivers := r.Deliver && !r.Session.IsDelegate() && status == drover.TaskSucceeded && !IsSilent(result.Reply)
	if err == nil && h.Deliver != nil && (notice != nil || delivers) {
		err = h.Deliver(tx, *task, result, notice)
	}
	return err
}
