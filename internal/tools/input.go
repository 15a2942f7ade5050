package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/job"
	"github.com/drover/drover/internal/keeper/protocol"
	"github.com/drover/drover/internal/wire"
)

// stallMs is how long a program may read nothing before the rest of an input is refused.
const stallMs = 10_000

// input is write, submit, send-keys and paste.
func (t *Tools) input(ctx context.Context, call *api.Call, j *job.Job, in wire.Process) (*api.Answer, error) {
	condition, err := processCondition(call, in)
	if err := cmp.Or(call.Permit(wire.ProcessTool), err); err != nil {
		return nil, err
	}
	typed, err := t.compose(j, in)
	if err != nil {
		return nil, err
	}
	reply, err := j.Input(ctx, call.ID, protocol.Input{Steps: typed.steps, StallMs: stallMs})
	if err != nil {
		return nil, inputRefusal(j, reply.Written, typed.size(), err)
	}
	lead := fmt.Sprintf("Sent %d bytes.", reply.Written)
	if in.EOF {
		lead = fmt.Sprintf("Sent %d bytes and end of input.", reply.Written)
	}

	var answer *api.Answer
	if in.Until == (wire.Until{}) && in.Timeout == nil && in.TimeoutSeconds == nil {
		// A sample taken this soon would describe the moment before the program woke.
		v := t.view(call, j, j.Snapshot(), protocol.Sample{})
		defer v.close()
		v.lead = lead
		answer = v.answer()
	} else {
		if condition.From = reply.LogSize; j.Terminal {
			condition.Echo = typed.text.String()
		}
		outcome, err := t.watcher.Wait(ctx, j, condition)
		if err != nil {
			return nil, err
		}
		if answer, err = t.drain(ctx, call, j, outcome, limitsOf(call).resultChars, ""); err != nil {
			return nil, err
		}
	}
	result := answer.Details.(drover.Result)
	result.Written = &reply.Written
	answer.Details = result
	return answer, nil
}

func (t *Tools) compose(j *job.Job, in wire.Process) (*typing, error) {
	log := j.Snapshot().OpenLog()
	defer log.Close()
	modes, err := t.watcher.Modes(j, log)
	if err != nil {
		return nil, err
	}
	typed := &typing{terminal: j.Terminal, modes: modes}
	if err := typed.compose(in); err != nil {
		return nil, err
	}
	if typed.size() > wire.MaxInputBytes {
		return nil, invalid("the input has %d bytes; the limit is %d MiB a call", typed.size(), wire.MaxInputBytes>>20)
	}
	return typed, nil
}

func inputRefusal(j *job.Job, written, size int, cause error) error {
	if errors.Is(cause, context.Canceled) {
		return cause
	}
	if s := j.Snapshot(); s.Ended() {
		cause = fmt.Errorf("it %s", s.Exit)
	}
	refusal := wire.Refuse(wire.Conflict, "only %d of %d bytes reached session %s: %v", written, size, j.ID, cause)
	if written == 0 {
		refusal.Message = fmt.Sprintf("cannot send input to session %s: %v; 0 bytes arrived", j.ID, cause)
	}
	if errors.Is(cause, job.ErrUnreachable) {
		refusal.Message = fmt.Sprintf("cannot tell how much input reached session %s: %v", j.ID, cause)
		return refusal
	}
	refusal.Written = &written
	return refusal
}
