package command

import (
	"context"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/keeper/protocol"
)

// Fleet supplies the commands that this node has asked of others. Its Source gives only Remote commands.
type Fleet interface {
	Source
	// Start accepts a command whose spec names a node, or returns the one that the call or its key has started before.
	// The spec's Origin is FromTool or FromStream, and the call goes on with the command's Exec or Run.
	Start(ctx context.Context, call *api.Call, spec Spec) (Remote, error)
	// Refresh replaces rows that came from Remote.Row with what their nodes say now. The commands that are
	// inspected get their tails and ports. With nil, those are the newest of each node.
	Refresh(ctx context.Context, call *api.Call, rows []*drover.Job, inspected []string)
}

// Remote is a command that is meant for another node. It serves the operations by passing them on to that node.
type Remote interface {
	Command
	Operations
	// Exec waits for the command for as long as the call of the exec tool asks, and answers that call.
	Exec(ctx context.Context, call *api.Call, in wire.Exec) (*api.Answer, error)
	// Run streams the command to its end, for the call of exec.run.
	Run(ctx context.Context, call *api.Call, in wire.Run, send api.Send) error
	// Row describes the command for a list, from what this node knows.
	Row() drover.Job
	// State answers from what this node knows. A wait for several commands falls back on it when Process
	// fails with wire.Unreachable, so that one silent node does not fail the whole wait.
	State(call *api.Call, waited drover.Waited) *api.Answer
}

// Operations are what a caller can do with one command. The arguments name that command and no other.
// Before any of them is called, the caller has been found to see the command, and to be allowed the operation.
type Operations interface {
	// Process carries out an action of the process tool, other than list. The action is a known one in its normal
	// form, and a poll that has a condition has become a wait. The caller may type what it asks to.
	Process(ctx context.Context, call *api.Call, in wire.Process) (*api.Answer, error)
	// Await is exec.wait. It uses up neither output nor a notice.
	Await(ctx context.Context, call *api.Call, in wire.Await) (drover.Result, error)
	Output(ctx context.Context, call *api.Call, in wire.Output, send api.Send) error
	Attach(ctx context.Context, call *api.Call, in wire.Attach, send func(wire.Paint[drover.Result]) error) error
	Input(ctx context.Context, call *api.Call, in wire.Input) error
	// Fetch gives output that is not masked, so it refuses every session but the command's owner.
	Fetch(ctx context.Context, call *api.Call, in wire.Fetch) (protocol.Fetched, error)
}
