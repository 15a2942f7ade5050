package subagent

import (
	"sync"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/agent/hosting"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/command/output"
	"github.com/drover/drover/internal/ledger"
)

// claim keeps a run's announcement from the caller's other results while this call may be about to give the same news.
type claim struct {
	call    *api.Call
	inbox   *ledger.Ledger
	notice  drover.Notice
	release func()
	used    bool
}

// claim holds a notice, written yet or not, until the reply has been sent. It leaves that of another requester alone.
func (t tools) claim(call *api.Call, runID, requester string) *claim {
	if requester != string(call.Session) {
		return &claim{release: func() {}}
	}
	c := &claim{call: call, inbox: t.host.Ledger, notice: drover.Notice{ID: ledger.NoticeID(ledger.TaskID(runID))}}
	c.release = sync.OnceFunc(c.inbox.Hold(c.notice.ID))
	call.AfterReply(func(bool) {
		if !c.used {
			c.release()
		}
	})
	return c
}

// use says that the reply has the ending, so that its receipt acknowledges the notice.
func (c *claim) use() {
	if c.used = c.call != nil; !c.used {
		return
	}
	c.call.AfterReceipt(func(delivered bool) {
		defer c.release()
		if delivered {
			c.inbox.Acknowledge(c.notice)
		}
	})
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
