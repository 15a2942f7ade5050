package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/keeper/mask"
	"github.com/drover/drover/internal/server/tools"
)

// startTimeout is how long an action that needs a process waits for a command to leave its queue.
const startTimeout = time.Second

func (r *record) isVisibleTo(call *api.Call) bool {
	return !r.IsSubagent && !r.Removed && !r.isExpired() && (r.Listed || !r.hasEnded()) && call.Sees(r.Session)
}

// find returns nil for whatever is not a command on another node that the caller may see.
func (f *Fleet) find(call *api.Call, id string) *remoteJob {
	if e := f.remoteJobs.get(id); e != nil && call.Guest == nil && e.load().isVisibleTo(call) {
		return e
	}
	return nil
}

// hasRemote also reports false for more ids than a call may name, which is for the local handler to refuse.
func (f *Fleet) hasRemote(call *api.Call, ids []string) bool {
	return len(ids) <= tools.MaxNamed && slices.ContainsFunc(ids, func(id string) bool { return f.find(call, id) != nil })
}

func (f *Fleet) process(here api.Handler[wire.Process]) api.Handler[wire.Process] {
	return func(ctx context.Context, call *api.Call, in wire.Process, send func(any) error) (any, error) {
		action, ids := tools.Action(in.Action), tools.IDs(append([]string{in.SessionID}, in.SessionIDs...))
		if action == "list" && call.Guest == nil {
			return f.list(ctx, call, in, here)
		} else if !f.hasRemote(call, ids) {
			return here(ctx, call, in, send)
		} else if err := call.PermitOversight(wire.ProcessTool); err != nil {
			return nil, err
		}
		if in.Action = action; action == "poll" && in.Until != (wire.Until{}) {
			in.Action = "wait"
		}
		if len(ids) == 1 {
			return f.act(ctx, call, f.remoteJobs.get(ids[0]), in)
		} else if action != "wait" {
			return nil, wire.Refuse(wire.Invalid, "%.40s takes one sessionId; only wait takes several", action)
		}
		return f.waitForSeveral(ctx, call, ids, in, here)
	}
}

// act carries out a process action on a command that is meant for another node.
func (f *Fleet) act(ctx context.Context, call *api.Call, e *remoteJob, in wire.Process) (answer *api.Answer, err error) {
	if e == nil {
		return nil, wire.Refuse(wire.NotFound, "that session has just ended")
	}
	in.SessionID, in.SessionIDs, in.All = e.load().ID, nil, false
	switch in.Action {
	case "kill", "remove", "clear":
		return f.dispose(ctx, call, e, in)
	case "wait", "poll":
		return f.read(ctx, call, e, in)
	case "log":
		if !e.awaitStart(ctx, call.Began).hasJob() {
			return f.stateAnswer(call, e, ""), context.Cause(ctx)
		}
	case "write", "submit", "send-keys", "paste":
		err = cmp.Or(call.Permit(wire.ProcessTool), call.PermitInput(e.load().Rights),
			call.PermitTyping(in.Data+in.Text+in.Literal+strings.Join(in.Keys, " ")),
			tools.RefuseTypedPlaceholders(call, in, mask.Names(e.secrets)))
	}
	if err := cmp.Or(err, e.awaitJob(ctx, call.Began.Add(startTimeout))); err != nil {
		return nil, err
	}
	return f.actThere(ctx, call, e, in)
}

func (f *Fleet) actThere(ctx context.Context, call *api.Call, e *remoteJob, in wire.Process) (*api.Answer, error) {
	last, err := relay{Fleet: f, call: call, remoteJob: e, operation: wire.ProcessTool, arguments: in}.forward(ctx)
	if err != nil {
		return nil, err
	}
	return f.toolAnswer(e, last.Result)
}

// read is wait and poll. An ending that has arrived is told even if its node is gone.
func (f *Fleet) read(ctx context.Context, call *api.Call, e *remoteJob, in wire.Process) (*api.Answer, error) {
	startBy, waited := call.Began, drover.Waited("")
	if in.Action == "wait" {
		startBy, waited = tools.WaitEnd(call, in), drover.WaitedTimeout
	}
	if !e.awaitStart(ctx, startBy).hasJob() {
		return f.stateAnswer(call, e, waited), context.Cause(ctx)
	}
	answer, err := f.actThere(ctx, call, e, in)
	if errors.Is(err, wire.Unreachable) && e.load().hasEnded() {
		return f.stateAnswer(call, e, waited), nil
	}
	return answer, err
}

// dispose is kill, remove and clear. What a node cannot be told now, it is told when it returns.
func (f *Fleet) dispose(ctx context.Context, call *api.Call, e *remoteJob, in wire.Process) (answer *api.Answer, err error) {
	if r := e.load(); in.Action == "clear" && !r.hasEnded() && !r.hasJob() {
		return nil, wire.Refuse(wire.Conflict, "cannot clear session %s: it has not started; use kill or remove", r.ID)
	} else if in.Action != "clear" {
		if err = e.cancel(ctx); err != nil && !errors.Is(err, wire.Unreachable) {
			return nil, err
		}
	}
	stored := err
	if stored == nil && e.load().hasJob() {
		answer, err = f.actThere(ctx, call, e, in)
		if isGone := errors.Is(err, wire.Unreachable) || errors.Is(err, wire.NotFound); err != nil && (!isGone || !e.load().hasEnded()) {
			return nil, err
		}
	}
	if answer == nil {
		if answer = f.stateAnswer(call, e, ""); stored != nil {
			answer.Text = "[Session " + in.SessionID + ": " + stored.Error() + ".]"
		}
	}
	if in.Action == "kill" {
		return answer, nil
	}
	return answer, e.change(func(r *record) { r.Removed = true })
}

// waitForSeveral waits for each command by itself, since they may be on as many nodes.
func (f *Fleet) waitForSeveral(ctx context.Context, call *api.Call, ids []string, in wire.Process, here api.Handler[wire.Process]) (*api.Answer, error) {
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	answers, settle := make([]*api.Answer, len(ids)), make([]func(bool), len(ids))
	isReady := func(a *api.Answer) bool { return a != nil && a.Details.(drover.Result).Waited != drover.WaitedTimeout }
	var waits sync.WaitGroup
	for i, id := range ids {
		var branch *api.Call
		if branch, settle[i] = call.Branch(); in.All {
			branch.Settings.PendingMaxOutputChars = tools.Share(call, len(ids))
		}
		one := in
		one.SessionID, one.SessionIDs, one.All = id, nil, false
		waits.Go(func() {
			answer, err := f.waitForOne(waiting, branch, one, here)
			if err == nil {
				answers[i] = answer
			}
			if err != nil || isReady(answer) && !in.All {
				stop(err)
			}
		})
	}
	waits.Wait()
	first, err := slices.IndexFunc(answers, isReady), context.Cause(waiting)
	if first >= 0 && !in.All {
		err = nil
	}
	first = max(first, 0)
	for i := range ids {
		settle[i](err == nil && (in.All || i == first))
	}
	if err != nil {
		return nil, err
	} else if in.All {
		return tools.Combine(answers), nil
	}
	answers[first].Note("[Not yet reported: " + strings.Join(slices.Delete(ids, first, first+1), ", ") + ".]")
	return answers[first], nil
}

// waitForOne does not let one node that is unreachable fail a wait for several.
func (f *Fleet) waitForOne(ctx context.Context, call *api.Call, in wire.Process, here api.Handler[wire.Process]) (*api.Answer, error) {
	e := f.find(call, in.SessionID)
	if e == nil {
		result, err := here(ctx, call, in, nil)
		answer, _ := result.(*api.Answer)
		return answer, err
	}
	answer, err := f.read(ctx, call, e, in)
	if errors.Is(err, wire.Unreachable) {
		return f.stateAnswer(call, e, drover.WaitedTimeout), nil
	}
	return answer, err
}

func (f *Fleet) await(here api.Handler[wire.Await]) api.Handler[wire.Await] {
	return func(ctx context.Context, call *api.Call, in wire.Await, send func(any) error) (any, error) {
		ids := tools.IDs(in.SessionIDs)
		if !f.hasRemote(call, ids) {
			return here(ctx, call, in, send)
		} else if err := call.PermitOversight(wire.ProcessTool); err != nil {
			return nil, err
		}
		results := make([]drover.Result, len(ids))
		waits, ctx := errgroup.WithContext(ctx)
		for i, id := range ids {
			one := in
			one.SessionIDs = []string{id}
			waits.Go(func() (err error) {
				if e := f.find(call, id); e != nil {
					results[i], err = f.awaitThere(ctx, call, e, one)
				} else {
					var result any
					result, err = here(ctx, call, one, nil)
					results[i], _ = result.(drover.Result)
				}
				results[i].Results = nil
				return err
			})
		}
		err := waits.Wait()
		return tools.Summarise(results), err
	}
}

func (f *Fleet) awaitThere(ctx context.Context, call *api.Call, e *remoteJob, in wire.Await) (result drover.Result, err error) {
	var startBy time.Time
	if in.TimeoutMs > 0 {
		startBy = call.Began.Add(time.Duration(min(in.TimeoutMs, queueLife.Milliseconds())) * time.Millisecond)
	}
	if e.awaitStart(ctx, startBy).hasJob() {
		var last reply
		if last, err = (relay{Fleet: f, call: call, remoteJob: e, operation: wire.AwaitExec, arguments: in}).forward(ctx); err == nil {
			err = json.Unmarshal(last.Result, &result)
		}
		if result.Node = e.load().Worker.Node; !errors.Is(err, wire.Unreachable) || !e.load().hasEnded() {
			return result, err
		}
	}
	if result = (drover.Result{Job: e.row(), Waited: drover.WaitedTimeout}); e.load().hasEnded() {
		result.Waited = drover.WaitedExit
	}
	return result, context.Cause(ctx)
}
