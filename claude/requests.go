package claude

import (
	"bytes"
	"cmp"
	"context"
	"slices"
)

// The host decides in the PreToolUse hook, which comes before the user's allow
// rules. Answering "ask" there and deciding in can_use_tool would not do: a
// PermissionRequest hook in the user's settings can answer that one first.
// can_use_tool still follows an allowed hook for protected paths and ask rules,
// and then only a person may answer it.
const (
	hookRequest     = "hook_callback"
	approvalRequest = "can_use_tool"
)

// maxDeciding bounds the tool calls that wait for the host at once.
const maxDeciding = 256

// request is a control request from the CLI.
type request struct {
	ID      string `json:"id"`
	Subtype string `json:"subtype"`
	// Turn is state.Turns at its arrival, or 0 outside a turn.
	Turn int      `json:"turn,omitempty"`
	Call ToolCall `json:"call"`
	// Reason is why the CLI wants a person's approval.
	Reason string `json:"reason,omitempty"`
}

// pendingDecision is a running call of the host's callback.
type pendingDecision struct {
	request  request
	cancel   context.CancelFunc
	confirms bool     // it asks a person, about a call that the host has permitted
	decision Decision // set before it is sent to link.decided
}

func (l *link) onRequest(out *output) {
	body := out.Request
	r := request{ID: out.RequestID, Subtype: body.Subtype}
	switch r.Subtype {
	case hookRequest:
		var hook hookInput
		_ = decodeLeniently(body.Input, &hook) // what is missing gets the call denied
		r.Call = ToolCall{
			ID: cmp.Or(hook.ToolUseID, body.ToolUseID), Name: hook.ToolName, Input: hook.ToolInput,
			Dir: hook.Dir, AgentID: hook.AgentID,
		}
	case approvalRequest:
		r.Call = ToolCall{ID: body.ToolUseID, Name: body.ToolName, Input: body.Input, AgentID: body.AgentID}
		r.Reason = body.Reason
	}
	r.Call.ID = cmp.Or(r.Call.ID, r.ID)
	if l.state.Turn.Started {
		r.Turn = l.state.Turns
		r.Call.TurnID = l.state.Turn.ID
	}
	l.state.Process.Requests = append(slices.Clip(l.state.Process.Requests), r)
	l.route(r)
}

// route answers a request, or puts it to the host.
func (l *link) route(r request) {
	turn := &l.state.Turn
	host := l.state.Process.HostTools
	call := r.Call
	earlier := l.deciding[call.ID]
	switch {
	case r.Subtype != hookRequest && r.Subtype != approvalRequest:
		l.answer(r, deny("The host does not support %q requests.", r.Subtype))
	case !turn.Started || r.Turn != l.state.Turns:
		l.answer(r, deny("No turn is active, so no tool may run."))
	case turn.Interrupted:
		l.answer(r, deny("The turn was interrupted."))
	case call.Name == "" || !isObject(call.Input):
		l.answer(r, deny("A tool call needs a name, and an object as its input."))
	case r.Subtype == hookRequest && host.offers(call.Name):
		l.answer(r, Decision{Allow: true})
	case call.Name == questionTool && slices.Contains(turn.Allowed, call.ID): // a person has answered it
		l.answer(r, Decision{Allow: true})
	case host.owns(call.Name) && !host.offers(call.Name):
		l.answer(r, deny("The tool %s is not available.", call.Name))
	case earlier != nil:
		// The last host answered the earlier request. This one waits for the same decision.
		l.forget(earlier.request.ID)
		earlier.request = r
	case len(l.deciding) >= maxDeciding:
		l.answer(r, deny("%d tool calls are waiting for a decision already.", maxDeciding))
	default:
		l.askHost(r)
	}
}

// askHost runs the host's callback for a request, in a goroutine of its own.
func (l *link) askHost(r request) {
	ctx, cancel := context.WithCancel(l.turn.ctx)
	d := &pendingDecision{request: r, cancel: cancel}
	l.deciding[r.Call.ID] = d
	call := r.Call
	call.Input = bytes.Clone(call.Input) // checkpoints share the original
	isPermitted := l.state.Process.HostTools.offers(call.Name) || slices.Contains(l.state.Turn.Allowed, call.ID)
	d.confirms = r.Subtype == approvalRequest && isPermitted
	go func() {
		if d.confirms {
			d.decision = l.config.confirm(ctx, call, r.Reason)
		} else {
			d.decision = l.config.decide(ctx, call)
		}
		select {
		case l.decided <- d:
		case <-ctx.Done():
		}
	}()
}

func (l *link) onDecision(d *pendingDecision) {
	id := d.request.Call.ID
	if l.deciding[id] != d || l.turn.ctx.Err() != nil {
		return
	}
	d.cancel()
	delete(l.deciding, id)
	if !d.decision.Allow || d.confirms {
		l.answer(d.request, d.decision)
		return
	}
	l.state.Turn.Allowed = append(slices.Clip(l.state.Turn.Allowed), id)
	if d.request.Subtype == approvalRequest && d.request.Call.Name != questionTool {
		// The last host answered the hook. The call is permitted again, but still lacks a person's approval.
		l.askHost(d.request)
		return
	}
	l.answer(d.request, d.decision)
}

func (l *link) answer(r request, decision Decision) {
	l.send(frame{id: "answer-" + r.ID, data: answerFrame(r, decision), answers: r.ID})
}

// denyUndecided overrules the host's callbacks that are still running.
func (l *link) denyUndecided(reason string) {
	for _, d := range l.deciding {
		d.cancel()
		l.answer(d.request, Decision{Reason: reason})
	}
	clear(l.deciding)
}

// withdraw drops the requests that no longer need an answer.
func (l *link) withdraw(obsolete func(request) bool) {
	for id, d := range l.deciding {
		if obsolete(d.request) {
			d.cancel()
			delete(l.deciding, id)
		}
	}
	l.state.Process.Requests = without(l.state.Process.Requests, obsolete)
}

// onToolResult drops the requests about a call that has run. There are some after an
// adoption, if the last host answered the call that this one is being asked about.
func (l *link) onToolResult(callID string) {
	l.withdraw(func(r request) bool { return r.Call.ID == callID })
	l.state.Turn.Allowed = without(l.state.Turn.Allowed, func(id string) bool { return id == callID })
}

func (l *link) forget(requestID string) {
	l.state.Process.Requests = without(l.state.Process.Requests, func(r request) bool { return r.ID == requestID })
}

// without returns a copy of items that lacks the unwanted ones. It must copy, because checkpoints share the slice.
func without[T any](items []T, unwanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), unwanted)
}
