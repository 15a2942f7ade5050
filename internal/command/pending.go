package command

import (
	"context"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/keeper/jobdir"
)

// Starter starts commands on this machine as the policy allows, and holds those that wait for a person.
type Starter interface {
	Source
	// Start returns a *Local or an Asked. See Registry.Start.
	Start(ctx context.Context, call *api.Call, spec Spec) (Command, error)
}

// Pending is a command for this machine that waits for a person's approval, or that ended without ever starting.
// Once it starts, its phase stays Running, and the registry has a Local with the same id in its place.
type Pending interface {
	Command
	// Approval returns the request that a person is shown, with its secrets masked.
	Approval() drover.Approval
	// Exit says why the command will never start. It is nil while the command waits, and once it has started.
	Exit() *jobdir.Exit
	// Notice identifies the notice that tells the owner of Exit, so that a reply which tells of it can claim that.
	Notice() drover.Notice
	// Remove hides a command that is Done.
	Remove()
}

// Asked is a Pending command, as Start gives it to the call that asks for it. That call goes on with AwaitStart.
type Asked interface {
	Pending
	// AwaitStart waits for the person's answer, and returns the command that it starts, or else the refusal.
	// If yieldAt is set and passes first, it returns nil and no error, and an answer starts the command in the
	// background. If ctx ends first, the request is withdrawn.
	AwaitStart(ctx context.Context, yieldAt time.Time) (*Local, error)
}

// AwaitLocal goes on from a Start that has given a *Local or an Asked, and returns as Asked.AwaitStart does.
// If a person must approve the command first, onAsked is told the id of the approval.
func AwaitLocal(ctx context.Context, c Command, yieldAt time.Time, onAsked func(approvalID string)) (*Local, error) {
	asked, ok := c.(Asked)
	if !ok {
		return c.(*Local), nil
	}
	if onAsked != nil {
		onAsked(asked.Approval().ID)
	}
	return asked.AwaitStart(ctx, yieldAt)
}
