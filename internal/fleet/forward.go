package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/fleet/bus"
)

// restartTimeout is how long a call that has been cut off waits for its node or server to come back.
const restartTimeout = 5 * time.Second

func unreachable(r *record, cause error) error {
	return wire.Refuse(wire.Unreachable, "node %s is unreachable (%v)", r.node(), cause)
}

// relay is a call that is passed on to the worker of a remote job.
type relay struct {
	*Fleet
	call      *api.Call
	remoteJob *remoteJob
	operation string
	// arguments is a pointer if a stream moves them on, so that another attempt goes on from there.
	arguments any
	item      func(json.RawMessage) error
	// attends says that the operation is exec or exec.run.
	attends bool
}

// delivery is a worker's last reply, whose link is still open if it wants a receipt.
type delivery struct {
	reply
	link bus.Link
}

// confirm ends the link.
func (d delivery) confirm(delivered bool, r receipt) {
	if delivered && d.WantsReceipt {
		_ = d.link.Send(r) // without it, what the reply used up is offered again
	}
	d.link.Close()
}

// localError is a failure on the caller's side.
type localError struct{ error }

// attempt passes the call on once. The caller confirms a delivery.
func (r relay) attempt(ctx context.Context) (last delivery, err error) {
	current := r.remoteJob.load()
	call := forwarded{
		Operation: r.operation, Arguments: encode((r.arguments)), Caller: callerOf(r.call), ID: r.call.ID, JobID: current.ID,
		ElapsedMs: time.Since(r.call.Began).Milliseconds(),
	}
	if r.attends {
		call.ElapsedMs, call.Unlisted = 0, !current.Listed && current.Key == ""
	}
	link, release, err := r.open(ctx, current.Worker, request{Call: &call})
	if err != nil {
		return last, err
	}
	defer release()
	for last.link = link; err == nil; {
		last.reply = reply{}
		if err = link.Receive(&last.reply); err != nil || last.Item == nil || r.item == nil {
			break
		} else if err = r.item(last.Item); err != nil {
			err = localError{err}
		}
	}
	if err != nil {
		link.Close()
	}
	return last, err
}

// deliver passes the call on, and again if it is cut off, since a worker acts on each call's id once.
func (r relay) deliver(ctx context.Context) (delivery, error) {
	var giveUp time.Time
	for {
		began := time.Now()
		last, err := r.attempt(ctx)
		if local, ok := errors.AsType[localError](err); ok {
			return last, local.error
		}
		isUnheard := errors.Is(err, bus.ErrUndelivered)
		if !isUnheard && (giveUp.IsZero() || time.Since(began) > restartTimeout) {
			giveUp = time.Now().Add(restartTimeout)
		}
		switch {
		case err == nil:
			return last, r.review(&last)
		case ctx.Err() != nil:
			return last, context.Cause(ctx)
		case errors.Is(err, bus.ErrSilent), time.Now().After(giveUp):
			r.remoteJob.setTrouble(err)
			r.remoteJob.poke()
			return last, unreachable(r.remoteJob.load(), err)
		}
		pause(ctx, minRetry)
	}
}

// review masks a reply, and returns its refusal.
func (r relay) review(last *delivery) error {
	if r.remoteJob.trouble() != nil {
		r.remoteJob.setTrouble(nil)
		r.remoteJob.poke()
	}
	secrets := r.remoteJob.secretsFor(r.call.Env)
	if masked := secrets.JSON(last.Result); masked != nil {
		last.Result = masked
	}
	if last.Refusal == nil {
		return nil
	}
	last.link.Close()
	last.Refusal.Message = secrets.Text(last.Refusal.Message)
	return relayed(r.remoteJob.load().Worker.Node, *last.Refusal)
}

// relayed is a worker's refusal as this daemon gives it.
func relayed(node string, refusal wire.Refusal) *wire.Refusal {
	if refusal.Message = fmt.Sprintf("on node %s: %s", node, refusal.Message); refusal.Code == wire.Stopping { // not this daemon
		refusal.Code = wire.Unreachable
	}
	return &refusal
}

// forward is deliver for a call about a command that has an id. It keeps the remote job up to date, and sees to the receipt.
func (r relay) forward(ctx context.Context) (reply, error) {
	last, err := r.deliver(ctx)
	if err != nil {
		return last.reply, err
	}
	if !last.WantsReceipt {
		last.link.Close()
	} else {
		if last.Status != nil && last.Status.Phase == ended && last.ToldEnding {
			r.tellsEnding(r.call, r.remoteJob)
		}
		r.call.AfterReceipt(func(delivered bool) { last.confirm(delivered, receipt{}) })
	}
	if last.Status != nil {
		_ = r.remoteJob.learn(*last.Status) // if the disk refuses, the stream of endings offers it again
	}
	return last.reply, nil
}

// toolAnswer decodes the result of exec or process.
func (f *Fleet) toolAnswer(e *remoteJob, result json.RawMessage) (*api.Answer, error) {
	node := e.load().Worker.Node
	var flat wire.Answer[drover.Result]
	if err := json.Unmarshal(result, &flat); err != nil {
		return nil, fmt.Errorf("cannot read the answer of node %s: %w", node, err)
	}
	answer := &api.Answer{Text: flat.Text, Extras: api.Extras{Warnings: flat.Details.Warnings}}
	flat.Details.Node, flat.Details.Warnings, flat.Details.Notices = node, nil, nil
	answer.Details = flat.Details
	answer.Note("[On node " + node + ".]")
	if waited := flat.Details.Waited; flat.Details.Status == drover.Running && (waited == drover.WaitedMatch || waited == drover.WaitedPort) {
		return answer, e.change(func(r *record) { r.Service = true })
	}
	return answer, nil
}
