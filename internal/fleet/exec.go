package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/command/sandbox"
	"github.com/drover/drover/internal/command/shell"
	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/server/tools"
)

// claimTimeout is the least that exec waits for a node that has room to take a ticket.
const claimTimeout = 100 * time.Millisecond

// route has the operations on commands and sub-agents reach other nodes.
func (f *Fleet) route() {
	api.Route(f.table, wire.ExecTool, f.exec)
	api.Route(f.table, wire.RunStream, f.run)
	api.Route(f.table, wire.ProcessTool, f.process)
	api.Route(f.table, wire.ReadOutput, f.output)
	api.Route(f.table, wire.AttachStream, f.attach)
	api.Route(f.table, wire.SendInput, f.input)
	api.Route(f.table, wire.FetchOutput, f.fetch)
	api.Route(f.table, wire.AwaitExec, f.await)
	api.Route(f.table, wire.ListCommands, f.overview)
	api.Route(f.table, wire.SpawnTool, f.spawn)
}

// attachment is how exec.run joins a command to its caller. The exec tool has none.
type attachment struct {
	openStdin bool
	streams   jobdir.Streams
}

// commission returns the remote job of a call that starts a command. Until the call
// is answered, cancelling it stops a command that is not listed.
func (f *Fleet) commission(ctx context.Context, call *api.Call, in wire.Exec, joined attachment) (*remoteJob, error) {
	e := f.remoteJobs.repeated(string(call.Session), call.ID, in.Key)
	err := call.Permit(wire.ExecTool)
	if e == nil && err == nil {
		e, err = f.newCommand(ctx, call, in, joined)
	}
	if err != nil {
		return nil, err
	}
	e.callers.Add(1)
	e.poke()
	f.holdNotice(call, e.load())
	call.AfterReply(func(delivered bool) {
		if e.callers.Add(-1); e.load().Call == call.ID {
			f.answered(e, delivered)
		}
	})
	return e, nil
}

// answered disposes of a remote job whose call is over, unless somebody has its id.
func (f *Fleet) answered(e *remoteJob, delivered bool) {
	switch r := e.load(); {
	case r.Listed || f.life.Err() != nil:
	case !r.hasEnded() && !delivered:
		go retry(f.life, func() error { return errors.Join(e.change(func(r *record) { r.Removed = true }), e.storeCancel()) })
	case r.hasEnded() && delivered:
		_ = e.forget() // else the next daemon tells of it once more
	case r.hasEnded(): // its call may come again, and must then find it
		time.AfterFunc(retryWindow, func() {
			if e.callers.Load() == 0 {
				f.answered(e, true)
			}
		})
	}
}

// keepCancelled stops and lists the command of a cancelled call, so that its output stays readable.
func (f *Fleet) keepCancelled(call *api.Call, e *remoteJob) {
	r := e.load() // once it has a worker it may be running, although this node has not heard so yet
	if r.Call != call.ID || r.Listed || r.Worker.Node == "" || f.life.Err() != nil {
		return
	}
	err := e.change(func(r *record) { r.Listed = true })
	if err == nil { // otherwise answered stops it
		go retry(f.life, func() error { return e.storeCancel() })
	}
}

// newCommand applies this machine's rules, as if the command were to run here.
func (f *Fleet) newCommand(ctx context.Context, call *api.Call, in wire.Exec, joined attachment) (e *remoteJob, err error) {
	wanted, err := parseSelector(in.Node)
	if err != nil {
		return nil, err
	}
	here, there := in, in
	here.Node, here.Workdir = "", ""
	there.Node, there.Key, there.Until = "", "", wire.Until{}
	start, err := tools.Plan(call, here)
	if err != nil {
		return nil, err
	}
	if err := sandbox.OnlyHere(start.Record.Rights); err != nil {
		return nil, wire.Refuse(wire.Denied, "%v", err)
	}
	worker, err := f.locate(ctx, wanted)
	if err != nil {
		return nil, err
	}
	r := record{
		Session: string(call.Session), Call: call.ID, Key: in.Key, Client: call.Starter(), Command: start.Record.Command, Terminal: in.Pty,
		Rights: start.Record.Rights, CleanupMs: start.Record.CleanupMs, Notify: start.Record.Notify, Selector: wanted,
		Order: &order{Caller: callerOf(call), Exec: &there, OpenStdin: start.OpenStdin || joined.openStdin, Notify: start.Record.Notify},
	}
	r.Order.Streams = joined.streams
	r.Order.Caller.Sandbox = confinementOf(r.Rights, call.Env.Get("HOME"))
	in.Node = string(wanted)
	if r.Referral, err = f.Guard.Refer(call, in, start); err != nil {
		return nil, err
	}
	if wanted.isName() && r.Referral == nil {
		r.Worker = worker
	}
	return f.add(r, start.Mask, call.Began)
}

// awaitStart returns a remote job once it has started or ended, or else at the deadline,
// if there is one. But it does wait for the answer of a node that is being asked.
func (e *remoteJob) awaitStart(ctx context.Context, deadline time.Time) *record {
	waiting := ctx
	if !deadline.IsZero() {
		var cancel context.CancelFunc
		waiting, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	e.await(waiting, func(r *record) bool { return r.Status.Phase >= running })
	return e.await(ctx, func(r *record) bool { return r.Status.Phase != unknown || r.Worker.Node == "" || e.trouble() != nil })
}

func (f *Fleet) exec(here api.Handler[wire.Exec]) api.Handler[wire.Exec] {
	return func(ctx context.Context, call *api.Call, in wire.Exec, send func(any) error) (any, error) {
		if in.Node == "" || call.Guest != nil {
			return here(ctx, call, in, send)
		}
		yieldAt := tools.YieldAt(call, in)
		if yieldAt.IsZero() {
			in.Background, in.YieldMs, in.Until = false, nil, wire.Until{}
		}
		var e *remoteJob
		// This is registered first, since the commission's own step removes a command that is not listed.
		call.AfterReply(func(delivered bool) {
			if !delivered && e != nil && !yieldAt.IsZero() {
				f.keepCancelled(call, e)
			}
		})
		e, err := f.commission(ctx, call, in, attachment{})
		if err != nil {
			return nil, err
		}
		answer, err := f.attend(ctx, call, e, in, yieldAt)
		if r := e.load(); err == nil && r.Call != call.ID {
			answer.Note(fmt.Sprintf("[Nothing new was started: this is the first command (%s) with that key.]", shell.Name(r.Command)))
		}
		return answer, err
	}
}

// attend waits for a command for as long as its call asks.
func (f *Fleet) attend(ctx context.Context, call *api.Call, e *remoteJob, in wire.Exec, yieldAt time.Time) (*api.Answer, error) {
	startBy := yieldAt
	if !yieldAt.IsZero() && call.Asks && e.load().Referral != nil {
		startBy = call.Began
	} else if soon := time.Now().Add(claimTimeout); !yieldAt.IsZero() && yieldAt.Before(soon) {
		startBy = soon
	}
	for e.awaitStart(ctx, startBy).hasJob() { // it loses that if its node is replaced
		answer, err := f.attendThere(ctx, call, e, in, yieldAt)
		if !errors.Is(err, wire.Unreachable) {
			return answer, err
		} else if !yieldAt.IsZero() && time.Now().After(yieldAt) || e.hasLostLog() || !pause(ctx, minRetry) {
			break
		}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if r := e.load(); r.Status.Refusal != nil {
		if r.Listed {
			f.tellsEnding(call, e)
		}
		return nil, r.Status.Refusal
	}
	if err := e.change((*record).toBackground); err != nil {
		return nil, err
	}
	return f.stateAnswer(call, e, ""), nil
}

// attendThere has the worker's exec wait for the command, and build the answer.
func (f *Fleet) attendThere(ctx context.Context, call *api.Call, e *remoteJob, in wire.Exec, yieldAt time.Time) (*api.Answer, error) {
	const started = "(started)" // exec requires a command
	arguments := wire.Exec{Command: wire.Command{Line: started}, Background: in.Background, Until: in.Until}
	if !yieldAt.IsZero() {
		arguments.YieldMs = new(time.Until(yieldAt).Milliseconds())
	}
	if in.Pty { // a pattern must not match its echo
		arguments.Stdin = in.Stdin
	}
	last, err := relay{Fleet: f, call: call, remoteJob: e, operation: wire.ExecTool, arguments: arguments, attends: true}.deliver(ctx)
	if err != nil {
		return nil, err
	}
	answer, err := f.toolAnswer(e, last.Result)
	if err != nil {
		last.link.Close()
		return nil, err
	}
	return answer, f.conclude(call, e, last, answer.Details.(drover.Result).Job)
}

// conclude keeps as much of a remote job as the result of the call that started it promises.
func (f *Fleet) conclude(call *api.Call, e *remoteJob, last delivery, told drover.Job) (err error) {
	isOver := told.Status != drover.Running
	if isOver && told.ID == "" && last.Status != nil && last.Status.Phase == ended && !e.load().Listed {
		e.endUnsaved(*last.Status)
		// After the remote job is forgotten, or a crash could leave one whose command is gone.
		call.AfterReply(func(delivered bool) { last.confirm(delivered, receipt{Forget: true}) })
		return nil
	}
	err = e.change(func(r *record) {
		if r.Listed, r.Background = true, r.Background || !isOver; last.Status != nil {
			r.advance(last.Status.masked(e.secretsFor(nil)))
		}
	})
	if isOver {
		f.tellsEnding(call, e)
	}
	call.AfterReceipt(func(delivered bool) { last.confirm(delivered, receipt{}) })
	return err
}

// row describes a command from what this node knows.
func (e *remoteJob) row() drover.Job {
	r := e.load()
	row := drover.Job{Status: drover.Queued, Name: shell.Name(r.Command), Terminal: r.Terminal, StartedAt: r.CreatedAt}
	switch exit := r.Status.Exit; {
	case r.hasJob():
		row = *r.Status.Job
	case exit != nil:
		row = tools.DescribeUnrun(row, exit)
	case r.Referral != nil:
		row.Status = drover.ApprovalPending
	}
	if !r.hasEnded() {
		if row.RuntimeMs = max(int64(now()-row.StartedAt), 0); e.trouble() != nil && r.Worker.Node != "" {
			row.Status = drover.Unreachable
		}
	}
	row.ID, row.Node = r.ID, r.node()
	return row
}

// stateAnswer is for a command whose worker cannot be asked, or has nothing of it.
func (f *Fleet) stateAnswer(call *api.Call, e *remoteJob, waited drover.Waited) *api.Answer {
	r, result := e.load(), drover.Result{Job: e.row(), Waited: waited}
	const comes = "Its ending comes as a notice; do not run it again."
	var text string
	switch trouble := cmp.Or(e.trouble(), errors.New("it does not answer")); {
	case r.hasEnded():
		f.tellsEnding(call, e)
		if text = r.endingText() + "."; r.hasJob() {
			text += fmt.Sprintf(" Its log is out of reach, since %v.\n%s", unreachable(r, trouble), r.Status.Notice)
		}
		if waited != "" {
			result.Waited = drover.WaitedExit
		}
	case r.Referral != nil:
		result.ApprovalID, result.ExpiresAt = r.Referral.ID, r.Referral.ExpiresAt
		text = fmt.Sprintf("has not started: it waits for a person's approval (approvalId %s), who answers with `drover approvals`. %s", r.Referral.ID, comes)
	case result.Status == drover.Unreachable:
		text = fmt.Sprintf("may be running, but %v. It is never started again, and a cancel reaches the node when it returns. %s", unreachable(r, trouble), comes)
	case r.Status.Phase == asking:
		text = fmt.Sprintf("has not started: it waits for a person on node %s (`drover approvals` there, id %s). %s", r.node(), r.Status.Approval, comes)
	case r.hasJob():
		text = fmt.Sprintf("is running on node %s. %s", r.node(), comes)
	case e.trouble() != nil:
		text = fmt.Sprintf("has not started: it waits for the queue of %q (%v); process kill cancels it. %s", r.node(), trouble, comes)
	default:
		text = fmt.Sprintf("is queued until a node that matches %q has room; process kill cancels it. %s", r.node(), comes)
	}
	return &api.Answer{Text: fmt.Sprintf("[Session %s %s]", r.ID, strings.TrimSpace(text)), Details: result}
}
