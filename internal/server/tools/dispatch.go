package tools

import (
	"cmp"
	"context"

	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/command"
	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/keeper/protocol"
)

// The handlers in this file check what a caller may do, once for every kind of command,
// and then leave the work to the command's operations.

// operationsOf returns what serves the operations on a command.
func (t *Tools) operationsOf(c command.Command) command.Operations {
	switch c := c.(type) {
	case *command.Local:
		return localCommand{Tools: t, job: c.Job}
	case command.Pending:
		return pendingCommand{Tools: t, pending: c}
	default:
		return c.(command.Remote)
	}
}

// localCommand serves the operations on a command that has a keeper on this machine.
type localCommand struct {
	*Tools
	job *job.Job
}

// oversee returns the operations on a command that a caller wants to look at.
func (t *Tools) oversee(call *api.Call, id string) (command.Operations, error) {
	if err := call.PermitOversight(wire.ProcessTool); err != nil {
		return nil, err
	}
	c, err := t.commands.Find(call, id)
	if err != nil {
		return nil, err
	}
	return t.operationsOf(c), nil
}

func (t *Tools) output(ctx context.Context, call *api.Call, in wire.Output, send api.Send) error {
	operations, err := t.oversee(call, in.SessionID)
	if err != nil {
		return err
	}
	return operations.Output(ctx, call, in, send)
}

func (t *Tools) attach(ctx context.Context, call *api.Call, in wire.Attach, send func(paint) error) error {
	operations, err := t.oversee(call, in.SessionID)
	if err != nil {
		return err
	}
	return operations.Attach(ctx, call, in, send)
}

func (t *Tools) rawInput(ctx context.Context, call *api.Call, in wire.Input) (wire.None, error) {
	c, err := t.commands.Find(call, in.SessionID)
	if err != nil {
		return wire.None{}, err
	}
	// A foreground command is fed by the call that runs it, which has been permitted.
	if info := c.Info(); info.Listed || info.Owner != call.Session {
		if err := permitInput(call, info); err != nil {
			return wire.None{}, err
		}
	}
	return wire.None{}, t.operationsOf(c).Input(ctx, call, in)
}

func permitInput(call *api.Call, info command.Info) error {
	return cmp.Or(call.Permit(wire.ProcessTool), call.PermitInput(info.Rights))
}

func (t *Tools) fetch(ctx context.Context, call *api.Call, in wire.Fetch) (protocol.Fetched, error) {
	// A worker may still hold output after the ending has arrived, and has hidden the command here.
	remote, isRemote := t.commands.Get(in.SessionID).(command.Remote)
	if isRemote && call.Guest == nil && call.Sees(string(remote.Info().Owner)) {
		return remote.Fetch(ctx, call, in)
	}
	c, err := t.commands.Find(call, in.SessionID)
	if err != nil {
		return protocol.Fetched{}, err
	}
	return t.operationsOf(c).Fetch(ctx, call, in)
}
