package subagent

import (
	"github.com/drover/drover"
	"github.com/drover/drover/internal/agent/hosting"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/command/output"
	"github.com/drover/drover/internal/ledger"
)

// claimAnnouncement keeps a run's announcement off the caller's other results, because
// this call may be about to give the same news. It leaves that of another requester alone.
func (t tools) claimAnnouncement(call *api.Call, runID, requester string) *ledger.Claim {
	if requester != string(call.Session) {
		return nil
	}
	return t.host.Ledger.Claim(call, ledger.TaskID(runID))
}

// ending returns the details and the text of a run that has ended.
func ending(task drover.Task, run drover.Run, replyChars int) (drover.Subagent, string) {
	details := drover.Subagent{
		Status: run.Status, SessionKey: run.SessionKey, RunID: run.ID, Label: task.Label,
		Warning: run.Warning, Error: run.Error, Partial: run.Partial, Usage: run.Usage,
	}
	details.Reply, details.Truncated = output.Cut(run.Reply, replyChars)
	return details, hosting.Announcement(task, run, replyChars)
}
