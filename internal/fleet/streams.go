package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/command/launch"
	"github.com/drover/drover/internal/keeper/mask"
	"github.com/drover/drover/internal/keeper/protocol"
)

// leastHeld spares typing a delay, at the price of showing three bytes of a secret that is split between frames.
const leastHeld = 4

// frames passes a worker's raw output on. A marker differs in length from
// its secret, so each frame's offset is set by its end, where a reader goes on.
type frames struct {
	node   string
	offset *int64
	masker *mask.Stream
	send   func(any) error
	// final is the frame with the result, which waits until the remote job shows that.
	final api.Frame
}

func (f *Fleet) frames(call *api.Call, e *remoteJob, offset *int64, send func(any) error) *frames {
	return &frames{node: e.load().Worker.Node, offset: offset, masker: e.secretsFor(call.Env).NewStream(leastHeld), send: send}
}

func (s *frames) take(item json.RawMessage) error {
	var frame api.Frame
	if err := json.Unmarshal(item, &frame); err != nil {
		return err
	}
	if len(frame.Data) > 0 {
		*s.offset = frame.Offset + int64(len(frame.Data))
		return s.pass(s.masker.Write(frame.Data))
	}
	if err := s.pass(s.masker.Flush()); err != nil {
		return err
	}
	if *s.offset = frame.Offset + frame.Missing; frame.Result == nil {
		return s.send(frame)
	}
	frame.Result.Node, s.final = s.node, frame
	return nil
}

func (s *frames) pass(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	return s.send(api.Frame{Offset: *s.offset - int64(s.masker.Held()+len(data)), Data: data})
}

// run outlasts any outage, since its end would stop the command.
func (f *Fleet) run(here api.Handler[wire.Run]) api.Handler[wire.Run] {
	return func(ctx context.Context, call *api.Call, in wire.Run, send func(any) error) (any, error) {
		if in.Node == "" || call.Guest != nil {
			return here(ctx, call, in, send)
		}
		if err := launch.RequireHanded(call.Streams, in.Line, nil, "a command on another node"); err != nil {
			return nil, err
		}
		call.Streams.Descriptors.Close()
		in.Timeout = cmp.Or(in.Timeout, new(0.0))
		joined := attachment{openStdin: in.OpenStdin, streams: launch.FetchedStreams(call.Streams, in.Pty)}
		e, err := f.commission(ctx, call, wire.Exec{Command: in.Command}, joined)
		if err != nil {
			return nil, err
		}
		asked := ""
		r := e.await(ctx, func(r *record) bool {
			id := r.Status.Approval
			if r.Referral != nil {
				id = r.Referral.ID
			}
			if id != "" && id != asked {
				asked, err = id, send(api.Frame{ApprovalID: id, Offset: in.Offset})
			}
			return err != nil || r.Status.Phase >= running
		})
		switch {
		case err != nil || ctx.Err() != nil:
			return nil, cmp.Or(err, context.Cause(ctx))
		case r.Status.Refusal != nil:
			return nil, r.Status.Refusal
		}
		arguments := &wire.Run{Command: wire.Command{Line: "(started)"}, Offset: in.Offset}
		output := f.frames(call, e, &arguments.Offset, send)
		for e.load().hasJob() { // it loses that if its node is replaced
			last, err := relay{Fleet: f, call: call, remoteJob: e, operation: wire.RunStream, arguments: arguments, item: output.take, attends: true}.deliver(ctx)
			switch {
			case errors.Is(err, wire.Unreachable) && e.hasLostLog():
				return nil, wire.Refuse(wire.Conflict, "the command %s, but node %s has lost its records, and the rest of the output", e.load().endingText(), r.node())
			case errors.Is(err, wire.Unreachable) && pause(ctx, minRetry):
				continue
			case err != nil:
				return nil, err
			case output.final.Result == nil:
				last.link.Close()
				return nil, errors.New("the node's stream has ended without a result")
			}
			return nil, errors.Join(f.conclude(call, e, last, output.final.Result.Job), send(output.final))
		}
		return nil, wire.Refuse(wire.Conflict, "the command %s", e.load().endingText())
	}
}

// awaitJob waits for a command to start, and refuses one that has not by the deadline, or never will.
func (e *remoteJob) awaitJob(ctx context.Context, deadline time.Time) error {
	switch r := e.awaitStart(ctx, deadline); {
	case r.hasJob():
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case r.hasEnded():
		return wire.Refuse(wire.Conflict, "session %s %s", r.ID, r.endingText())
	case r.Worker.Node != "" && e.trouble() != nil:
		return unreachable(r, e.trouble())
	default:
		return wire.Refuse(wire.Conflict, "session %s has not started: it waits for %q; process wait waits for it, and kill cancels it", r.ID, r.node())
	}
}

func (f *Fleet) output(here api.Handler[wire.Output]) api.Handler[wire.Output] {
	return func(ctx context.Context, call *api.Call, in wire.Output, send func(any) error) (any, error) {
		e := f.find(call, in.SessionID)
		if e == nil {
			return here(ctx, call, in, send)
		}
		if err := call.PermitOversight(wire.ProcessTool); err != nil {
			return nil, err
		}
		startBy := call.Began
		if in.Follow {
			startBy = time.Time{}
		}
		if r := e.awaitStart(ctx, startBy); !r.hasJob() && e.row().Status != drover.Unreachable {
			return nil, send(api.Frame{Result: &drover.Result{Job: e.row()}})
		} else if err := e.awaitJob(ctx, call.Began); err != nil {
			return nil, err
		}
		output := f.frames(call, e, &in.Offset, send)
		if _, err := (relay{Fleet: f, call: call, remoteJob: e, operation: wire.ReadOutput, arguments: &in, item: output.take}).forward(ctx); err != nil {
			return nil, err
		}
		return nil, send(output.final)
	}
}

func (f *Fleet) attach(here api.Handler[wire.Attach]) api.Handler[wire.Attach] {
	return func(ctx context.Context, call *api.Call, in wire.Attach, send func(any) error) (any, error) {
		e := f.find(call, in.SessionID)
		if e == nil {
			return here(ctx, call, in, send)
		}
		if err := cmp.Or(call.PermitOversight(wire.ProcessTool), e.awaitJob(ctx, call.Began.Add(startTimeout))); err != nil {
			return nil, err
		}
		masker := e.secretsFor(call.Env).NewStream(leastHeld)
		_, err := relay{Fleet: f, call: call, remoteJob: e, operation: wire.AttachStream, arguments: in, item: func(item json.RawMessage) error {
			var paint wire.Paint[drover.Result]
			if err := json.Unmarshal(item, &paint); err != nil {
				return err
			}
			if paint.Data = masker.Write(paint.Data); paint.Result != nil {
				paint.Data, paint.Result.Node = append(slices.Clone(paint.Data), masker.Flush()...), e.load().Worker.Node
			}
			return send(paint)
		}}.forward(ctx)
		return nil, err
	}
}

func (f *Fleet) input(here api.Handler[wire.Input]) api.Handler[wire.Input] {
	return func(ctx context.Context, call *api.Call, in wire.Input, send func(any) error) (_ any, err error) {
		e := f.find(call, in.SessionID)
		if e == nil {
			return here(ctx, call, in, send)
		}
		r := e.load()
		feeds := !r.Listed && r.Session == string(call.Session) // the call that runs it has been permitted
		if !feeds {
			err = cmp.Or(call.Permit(wire.ProcessTool), call.PermitInput(r.Rights))
		}
		if err := cmp.Or(err, e.awaitJob(ctx, call.Began.Add(startTimeout))); err != nil {
			return nil, err
		}
		for {
			_, err := relay{Fleet: f, call: call, remoteJob: e, operation: wire.SendInput, arguments: in}.forward(ctx)
			if !feeds || !errors.Is(err, wire.Unreachable) || e.load().hasEnded() || !pause(ctx, minRetry) { // like exec.run, whose input it is
				return wire.None{}, err
			}
		}
	}
}

// fetch outlasts any outage, like exec.run, whose output it is. The worker may still hold some after the ending has arrived.
func (f *Fleet) fetch(here api.Handler[wire.Fetch]) api.Handler[wire.Fetch] {
	return func(ctx context.Context, call *api.Call, in wire.Fetch, send func(any) error) (any, error) {
		e := f.remoteJobs.get(in.SessionID)
		if e == nil || call.Guest != nil || !call.Sees(e.load().Session) {
			return here(ctx, call, in, send)
		}
		if e.load().Session != string(call.Session) {
			return nil, wire.NotItsCaller(in.SessionID)
		}
		e.await(ctx, func(r *record) bool { return r.Status.Phase >= running }) // a new daemon has to ask the worker first
		for e.load().hasJob() && !e.hasLostLog() {
			last, err := relay{Fleet: f, call: call, remoteJob: e, operation: wire.FetchOutput, arguments: in}.forward(ctx)
			if !errors.Is(err, wire.Unreachable) || !pause(ctx, minRetry) {
				return last.Result, err
			}
		}
		return protocol.Fetched{Ended: true}, context.Cause(ctx)
	}
}
