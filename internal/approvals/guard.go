package approvals

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/client/codex"
	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/command/launch"
	"github.com/drover/drover/internal/command/shell"
	"github.com/drover/drover/internal/command/watch"
	"github.com/drover/drover/internal/config"
	"github.com/drover/drover/internal/keeper/mask"
	"github.com/drover/drover/internal/keeper/protocol"
	"github.com/drover/drover/internal/ledger"
)

// Options are what a Guard works with.
type Options struct {
	Jobs    *job.Manager
	Watcher *watch.Watcher
	Ledger  *ledger.Ledger
	Config  *config.File
	Gate    api.Gate
	Log     *slog.Logger
}

// Guard starts commands as the policy and people allow.
type Guard struct {
	*Desk
	Options
	life     context.Context //nolint:containedctx // the daemon's, which outlasts a call
	plan     Planner
	startups launch.Startups

	mu   sync.Mutex
	open map[string]*deferral // by approval
}

// Planner works out how to run a command.
type Planner func(*api.Call, wire.Exec) (protocol.Start, error)

// Request is a command that somebody wants started.
type Request struct {
	Args wire.Exec
	Plan Planner
	// YieldAt is when the caller stops waiting for a person, after which an answer starts the command
	// in the background. If it is zero, the command starts only within the call, or a repeat of it.
	YieldAt time.Time
	// Asked, if set, is told the id of the approval for which the call waits.
	Asked func(id string) error
}

// PendingError says that a command waits for a person, and no longer for its call.
type PendingError struct{ drover.Approval }

func (p *PendingError) Error() string { return "the command waits for approval " + p.ID }

// NewGuard returns a guard that works until life ends. Resume it before its first use.
func NewGuard(life context.Context, desk *Desk, options Options) *Guard {
	return &Guard{Desk: desk, Options: options, life: life, startups: launch.Startups{Jobs: options.Jobs}, open: map[string]*deferral{}}
}

// Start is launch.Start under the caller's policy.
func (g *Guard) Start(ctx context.Context, call *api.Call, r Request) (*job.Job, error) {
	if err := g.startups.Prepare(ctx, call, r.Args.Command); err != nil {
		return nil, err
	}
	id, d := g.deferralOf(call, r.Args)
	if d == nil && !isJudged(call, r.Args) {
		return launch.Start(ctx, g.Jobs, call, func() (protocol.Start, error) { return r.Plan(call, r.Args) })
	}
	if d == nil {
		j, err := g.startedBefore(call, r.Args.Key), error(nil)
		if j == nil {
			j, d, err = g.startOrAsk(ctx, call, r, id)
		}
		if d == nil {
			return j, err
		}
	} else if err := d.take(ctx); err != nil {
		return nil, err
	}
	defer d.release()
	return g.attend(ctx, call, r, d)
}

// isJudged reports whether anything may keep a command from starting at once.
func isJudged(call *api.Call, args wire.Exec) bool {
	return call.Settings.Policy.IsOn() ||
		codex.JudgeCommand(call.Granted.Codex, args.Line, args.Stdin).Decision != codex.Allow
}

// deferralOf returns the open request that a call repeats, by its id or by its key.
func (g *Guard) deferralOf(call *api.Call, args wire.Exec) (id string, _ *deferral) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.open) == 0 && !call.Settings.Policy.IsOn() && call.Granted.Codex.Home == "" {
		return "", nil
	}
	id = ID("exec:" + string(call.Session) + "/" + call.ID)
	if args.Key != "" {
		for _, d := range g.open {
			if d.Args.Key == args.Key && d.Session == call.Session {
				return d.id, d
			}
		}
	}
	return id, g.open[id]
}

// startedBefore returns the command that a call repeats, held, so that nobody is asked about it again.
func (g *Guard) startedBefore(call *api.Call, key string) *job.Job {
	if j := g.Jobs.Claim(string(call.Session), call.ID); j != nil || key == "" {
		return j
	}
	if call.Permit(wire.ExecTool) == nil {
		for _, j := range g.Jobs.List() {
			if j.Key == key && j.Session == string(call.Session) {
				return g.Jobs.Claim(j.Session, j.Call)
			}
		}
	}
	return nil
}

// startOrAsk returns a command that needs no person, or else the request for one, taken.
func (g *Guard) startOrAsk(ctx context.Context, call *api.Call, r Request, id string) (*job.Job, *deferral, error) {
	request := openRequest{Approval: drover.Approval{Kind: KindExec, SessionKey: string(call.Session), Command: r.Args.Line}}
	start, err := r.Plan(call, r.Args)
	if err != nil {
		if errors.Is(err, wire.Denied) {
			secrets := call.Secrets().With(mask.FromCommand(r.Args.Line))
			_ = g.audit(masked(request.Approval, secrets), drover.Refused, err.Error()) // it is refused either way
		}
		return nil, nil, err
	}
	request.Dir, request.Env, request.Stdin, request.Terminal = start.Record.Dir, r.Args.Env, r.Args.Stdin, r.Args.Pty
	request.Elevated, request.Confined = r.Args.Elevated, start.Record.Rights.Confined
	j, err := g.judgePlan(call, r.Args, start)
	if err != nil {
		return nil, nil, err
	}
	ask, err := g.rule(j, &request)
	if err != nil {
		return nil, nil, err
	} else if !ask {
		started, err := launch.StartJudged(ctx, g.Jobs, call, start)
		return started, nil, err
	}
	request.ID = id
	d, err := g.ask(call, r, request, start.Mask)
	return nil, d, err
}

// attend waits for the answer within a call that has taken a request.
func (g *Guard) attend(ctx context.Context, call *api.Call, r Request, d *deferral) (*job.Job, error) {
	if d.ended {
		if j := g.Jobs.Claim(string(d.Session), d.Call); j != nil {
			return j, nil
		}
		return nil, g.endedRefusal(d.id)
	}
	if d.Call == call.ID && reflect.DeepEqual(d.Args.Env, r.Args.Env) && call.Env.Get("PATH") == d.BaseEnv.Get("PATH") {
		d.env = call.Env // a restart may have cost it
	}
	if r.Asked != nil {
		if err := r.Asked(d.id); err != nil {
			return nil, g.abandon(call, d, err)
		}
	}
	waiting := ctx
	if !r.YieldAt.IsZero() {
		var cancel context.CancelFunc
		waiting, cancel = context.WithDeadline(ctx, r.YieldAt)
		defer cancel()
	}
	approval, err := g.await(waiting, d.id)
	switch {
	case ctx.Err() != nil:
		return nil, g.abandon(call, d, context.Cause(ctx))
	case errors.Is(err, context.DeadlineExceeded):
		d.yielded = true
		return nil, &PendingError{masked(approval, mask.NewSet(d.Secrets))}
	case err != nil:
		return nil, err
	}
	// A call that only has the same key would not keep the command for its owner.
	return g.carryOut(d, approval, r.Plan, d.Call != call.ID)
}

// abandon withdraws the request of a call that was cancelled before its caller heard of it.
func (g *Guard) abandon(call *api.Call, d *deferral, cause error) error {
	if g.life.Err() != nil {
		return wire.Refuse(wire.Stopping, "the daemon is stopping")
	}
	if d.Call == call.ID && !d.yielded {
		// If a person was quicker, the command still starts, in the background.
		if approval, err := g.decide(d.id, drover.Withdrawn, nil, byCaller); err == nil && (approval.Decision == drover.Withdrawn || !d.Detaches) {
			g.end(d)
		}
	}
	return cause
}

// endedRefusal answers the repeat of a call whose request has been dealt with, and has no command to show.
func (g *Guard) endedRefusal(id string) error {
	approval, err := g.read(id)
	if err != nil {
		return err
	} else if approval.Error == "" {
		return wire.Refuse(wire.Conflict, "approval %s has been dealt with (%s), and its command does not start again", id, approval.Decision)
	}
	g.Ledger.Acknowledge(drover.Notice{ID: noticeID(id), SessionKey: approval.SessionKey}) // this says the same
	return wire.Refuse(wire.Denied, "%s", approval.Error)
}

// Answer is the exec tool's result for a command that waits.
func (p *PendingError) Answer() *api.Answer {
	return &api.Answer{
		Text: fmt.Sprintf("[Not started: it waits for a person's approval (approvalId %s, for up to %v), because of %s. "+
			"They answer with `drover approvals`. If they allow it, it starts in the background; either way you get a notice. Do not run it again.]",
			p.ID, time.Until(p.ExpiresAt.Time()).Round(time.Second), p.Reason),
		Details: drover.Result{Job: drover.Job{Status: drover.ApprovalPending, Name: shell.Name(p.Command), Dir: p.Dir}, ApprovalID: p.ID, ExpiresAt: p.ExpiresAt},
	}
}
