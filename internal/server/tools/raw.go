package tools

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/approvals"
	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/command/launch"
	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/keeper/protocol"
)

const frameBytes = 256 << 10

func (t *Tools) run(ctx context.Context, call *api.Call, in wire.Run, send api.Send) error {
	if in.Timeout == nil {
		in.Timeout = new(0.0)
	}
	caller := call.Streams // a command that has waited for a person is planned under another Call
	j, err := t.launch(ctx, call, approvals.Request{
		Args: wire.Exec{Command: in.Command},
		Plan: func(call *api.Call, args wire.Exec) (protocol.Start, error) {
			start, err := launch.Plan(call, args.Command)
			if err != nil {
				return start, err
			}
			start.OpenStdin = in.OpenStdin
			err = launch.Join(caller, args.Line, &start)
			return start, err
		},
		Asked: func(id string) error { return send(api.Frame{ApprovalID: id, Offset: in.Offset}) },
	}, false)
	caller.Descriptors.Close() // the keeper has its own
	if err != nil {
		return err
	}
	s, offset, err := follow(ctx, j, in.Offset, send)
	if err != nil {
		return err
	}
	result := finalResult(call, j, s)
	if j.Streams.Output != "" { // what the log lacks is then nothing to this caller
		result.Warnings = slices.DeleteFunc(result.Warnings, func(warning string) bool { return warning == lossText(s) })
	}
	isWhole := s.Undelivered == ""
	if !isWhole { // the log is kept, since it may be the only copy
		result.Truncated = true
		result.Warnings = append(result.Warnings,
			"some output could not be passed on: "+s.Undelivered+"; `drover logs "+j.ID+"` has the stored copy")
	}
	if isWhole && s.Done() && !isKnown(call, s) {
		result.ID = ""
	} else {
		j.List()
		j.MarkEndingRead()
	}
	result.Warnings = slices.Concat(result.Warnings, call.Warnings, t.greetings.warnings(call))
	return send(api.Frame{Offset: offset, Result: result})
}

// follow waits for the ending of a command of exec.run. It sends the log, unless the caller gets the true output.
func follow(ctx context.Context, j *job.Job, offset int64, send api.Send) (job.Snapshot, int64, error) {
	if j.Streams.Output == "" {
		return stream(ctx, j, offset, job.Snapshot.Ended, send)
	}
	if err := send(api.Frame{SessionID: j.ID, Streams: j.Streams}); err != nil {
		return job.Snapshot{}, 0, err
	}
	s, err := j.Await(ctx, job.Snapshot.Settled)
	return s, 0, err
}

// fetch gives output that is not masked, so it serves only the session that runs the command.
func (t *Tools) fetch(ctx context.Context, call *api.Call, in wire.Fetch) (protocol.Fetched, error) {
	j, err := t.find(call, in.SessionID)
	switch {
	case err != nil:
		return protocol.Fetched{}, err
	case j.Streams.Output != jobdir.Fetched:
		return protocol.Fetched{Ended: true}, nil
	case j.Session != string(call.Session):
		return protocol.Fetched{}, wire.NotItsCaller(j.ID)
	}
	return j.Fetch(ctx, call.ID, protocol.Fetch{Stdout: in.Stdout, Stderr: in.Stderr})
}

func (t *Tools) output(ctx context.Context, call *api.Call, in wire.Output, send api.Send) error {
	if err := call.PermitOversight(wire.ProcessTool); err != nil {
		return err
	}
	j, err := t.find(call, in.SessionID)
	if err != nil {
		return err
	}
	defer j.Borrow()()
	s, offset, err := stream(ctx, j, in.Offset, func(s job.Snapshot) bool { return !in.Follow || s.Done() }, send)
	if err != nil {
		return err
	}
	return send(api.Frame{Offset: offset, Result: finalResult(call, j, s)})
}

func finalResult(call *api.Call, j *job.Job, s job.Snapshot) *drover.Result {
	result := &drover.Result{Job: describe(j, s, protocol.Sample{}, call.Settings.InputWaitIdle, time.Now())}
	if loss := lossText(s); loss != "" {
		result.Warnings = append(result.Warnings, loss)
	}
	if s.Ended() && s.Exit.Detail != "" {
		result.Warnings = append(result.Warnings, "the command "+s.Exit.String())
	}
	return result
}

// stream sends the log from offset on, up to the first snapshot that is the last.
func stream(ctx context.Context, j *job.Job, offset int64, isLast func(job.Snapshot) bool, send api.Send) (job.Snapshot, int64, error) {
	if offset < 0 {
		return job.Snapshot{}, 0, invalid("offset must not be negative")
	}
	err := send(api.Frame{SessionID: j.ID, Streams: j.Streams, Offset: offset})
	for s := j.Snapshot(); err == nil; {
		if offset, err = sendLog(s, offset, send); err != nil || isLast(s) {
			return s, offset, err
		}
		s, err = j.Await(ctx, func(s job.Snapshot) bool { return s.Log.Size > offset || isLast(s) })
	}
	return job.Snapshot{}, offset, err
}

func sendLog(s job.Snapshot, offset int64, send api.Send) (int64, error) {
	log := s.OpenLog()
	defer log.Close()
	buffer := make([]byte, min(max(log.Size()-offset, 0), frameBytes))
	for offset < log.Size() {
		n, missing, err := log.Read(buffer, offset)
		if err == nil || errors.Is(err, io.EOF) {
			err = send(api.Frame{Offset: offset, Data: buffer[:n], Missing: missing})
		}
		if err != nil {
			return offset, err
		}
		offset += int64(n) + missing
	}
	return offset, nil
}

// rawInput waits for a program that is slow to read, as a pipe would.
func (t *Tools) rawInput(ctx context.Context, call *api.Call, in wire.Input) (none wire.None, err error) {
	j, err := t.find(call, in.SessionID)
	if err != nil {
		return none, err
	}
	// A foreground command is fed by the call that runs it, which has been permitted.
	if j.Snapshot().Listed || j.Session != string(call.Session) {
		if err := cmp.Or(call.Permit(wire.ProcessTool), call.PermitInput(j.Rights)); err != nil {
			return none, err
		}
	}
	switch {
	case in.Signal != 0:
		_, err = t.signal(ctx, call, j, wire.Process{Signal: strconv.Itoa(in.Signal)})
	case in.Cols != nil || in.Rows != nil:
		_, err = t.resize(ctx, call, j, wire.Process{Cols: in.Cols, Rows: in.Rows})
	case len(in.Data) > wire.MaxInputBytes:
		err = invalid("data has %d bytes; the limit is %d MiB a call", len(in.Data), wire.MaxInputBytes>>20)
	default:
		step := protocol.Step{Data: in.Data, AwaitRead: in.AwaitRead, EOF: in.EOF}
		reply, err := j.Input(ctx, call.ID, protocol.Input{Steps: []protocol.Step{step}})
		if err != nil {
			return none, inputRefusal(j, reply.Written, len(in.Data), err)
		}
	}
	return none, err
}
