package tools

import (
	"context"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/job"
	"github.com/drover/drover/internal/keeper/protocol"
	"github.com/drover/drover/internal/output"
	"github.com/drover/drover/internal/watch"
	"github.com/drover/drover/internal/wire"
)

const minYield, maxYield = 10 * time.Millisecond, 2 * time.Minute

func (t *Tools) exec(ctx context.Context, call *api.Call, args wire.Exec) (*api.Answer, error) {
	synchronous := isSynchronous(call.Settings)
	if synchronous {
		args.Background, args.YieldMs, args.Until = false, nil, wire.Until{}
	}
	condition, err := conditionOf(call, args.Until)
	if err != nil {
		return nil, err
	}
	j, err := t.launch(ctx, call, func() (protocol.Start, error) { return planExec(call, args) })
	if err != nil {
		return nil, err
	}
	if synchronous {
		if _, err := j.Await(ctx, job.Snapshot.Ended); err != nil {
			return nil, err
		}
		return t.execEnded(call, j, "")
	}
	if args.Background && args.Until == (wire.Until{}) {
		return t.execRunning(ctx, call, j, watch.Outcome{})
	}

	yield := call.Settings.Yield
	if args.YieldMs != nil {
		yield = clamp(*args.YieldMs, minYield, maxYield)
	}
	condition.Deadline = time.UnixMilli(j.StartedAt).Add(yield)
	if j.Terminal {
		condition.Echo = args.Stdin
	}
	outcome, err := t.watcher.Wait(ctx, j, condition)
	switch {
	case err != nil:
		return nil, err
	case j.Snapshot().Ended():
		return t.execEnded(call, j, endedOutcome(outcome))
	}
	return t.execRunning(ctx, call, j, outcome)
}

func planExec(call *api.Call, args wire.Exec) (protocol.Start, error) {
	start, err := planStart(call, args.Command)
	if err != nil {
		return start, err
	}
	if len(args.Stdin) > wire.MaxInputBytes {
		return start, invalid("stdin has %d bytes; the limit is %d MiB", len(args.Stdin), wire.MaxInputBytes>>20)
	}
	start.Record.Background = args.Background
	start.OpenStdin = args.Background || args.YieldMs != nil
	// Nobody could ever type at the terminal of a synchronous call.
	if args.Stdin != "" || args.Pty && isSynchronous(call.Settings) {
		start.Stdin = &protocol.Input{Steps: []protocol.Step{{Data: []byte(args.Stdin), EOF: true}}}
	}
	return start, nil
}

// execRunning leaves a command in the background. Its output is shown, but not drained.
func (t *Tools) execRunning(ctx context.Context, call *api.Call, j *job.Job, outcome watch.Outcome) (*api.Answer, error) {
	if ctx.Err() != nil { // a cancelled call stops a command that is not listed
		return nil, context.Cause(ctx)
	}
	j.List()
	var sample protocol.Sample
	if outcome.Waited != "" {
		sample = t.sample(ctx, j)
	}
	// The ending is left for a later call or a notice, however soon it has come.
	s := j.Snapshot()
	s.Exit, s.Lingering = nil, nil
	view := t.view(call, j, s, sample)
	defer view.close()
	view.waited(outcome)
	if err := view.showTail(min(tailChars, view.budget)); err != nil {
		return nil, err
	}
	if err := view.preferScreen(); err != nil {
		return nil, err
	}
	view.hint = runningHint(view.result)
	return view.answer(), nil
}

// execEnded reports a command that ended within its call. It stays as a
// session only if there is a reason to come back to it.
func (t *Tools) execEnded(call *api.Call, j *job.Job, waited drover.Waited) (*api.Answer, error) {
	s := j.Snapshot()
	view := t.view(call, j, s, protocol.Sample{})
	defer view.close()
	excerpt, err := output.Since(view.log, 0, view.budget, !s.Done())
	if err != nil {
		return nil, err
	}
	view.show(excerpt, "(no output)")
	view.result.Aggregated, view.result.Waited = excerpt.Text, waited

	reachable := !isSynchronous(call.Settings)
	if s.Listed || !s.Done() || excerpt.Truncated && reachable {
		j.List()
		answered, _ := j.Drain(string(call.Session), func(job.Snapshot, int64) (int64, error) { return excerpt.Next, nil })
		view.usesUp(answered)
	}
	if !j.Snapshot().Listed || !reachable {
		view.result.ID = ""
	}
	return view.answer(), nil
}
