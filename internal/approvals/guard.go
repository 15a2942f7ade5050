package approvals

import (
	"context"
	"time"

	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/command"
	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/keeper/protocol"
)

// Guard is a Starter for the fleet's worker, which does not yet describe its commands by a command.Spec.
type Guard struct{ *Starter }

// Request is a command that another node wants started.
type Request struct {
	Args wire.Exec
	Plan func(*api.Call, wire.Exec) (protocol.Start, error)
	// Asked is told the id of the approval for which the call waits.
	Asked func(id string) error
}

// Start starts the command, and waits for a person if it must.
func (g *Guard) Start(ctx context.Context, call *api.Call, r Request) (*job.Job, error) {
	start, _ := r.Plan(call, r.Args) // Starter.Start refuses the same
	record := start.Record
	started, err := g.Starter.Start(ctx, call, command.Spec{
		Exec: r.Args, Origin: command.FromNode, ID: record.ID, OpenStdin: start.OpenStdin,
		Requester: record.Requester, Notify: record.Notify, Streams: record.Streams,
	})
	if err != nil {
		return nil, err
	}
	local, err := command.AwaitLocal(ctx, started, time.Time{}, func(id string) { _ = r.Asked(id) })
	if err != nil {
		return nil, err
	}
	return local.Job, nil
}
