package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/agent/hosting"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/config"
	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/ledger"
	"github.com/drover/drover/internal/ledger/store"
	"github.com/drover/drover/internal/sys/crashpoint"
)

// spawn refuses at once what could never start. The run itself is hosted here, and calls Delegate.
func (f *Fleet) spawn(here api.Handler[wire.Spawn]) api.Handler[wire.Spawn] {
	return func(ctx context.Context, call *api.Call, in wire.Spawn, send func(any) error) (any, error) {
		if in.Node == "" {
			return here(ctx, call, in, send)
		} else if call.Guest != nil {
			return nil, wire.Refuse(wire.Denied, "another node may not pass work on")
		}
		wanted, err := parseSelector(in.Node)
		if err := cmp.Or(call.Permit(wire.SpawnTool), err); err != nil {
			return nil, err
		}
		if err := permitSubagent(call.Settings); err != nil {
			return nil, err
		}
		if _, err := f.locate(ctx, wanted); err != nil {
			return nil, err
		}
		in.Node = string(wanted)
		return here(ctx, call, in, send)
	}
}

func permitSubagent(settings config.Settings) error {
	if setting := settings.LocalRule(); setting != "" {
		return wire.Refuse(wire.Denied, "a sub-agent on another node could not be held to %s in this config.json5, so none was started", setting)
	}
	return nil
}

// Delegate implements hosting.Elsewhere.
func (f *Fleet) Delegate(ctx context.Context, d hosting.Delegation) (hosting.Outcome, error) {
	e := f.remoteJobs.repeated(string(d.Session), d.ID, "")
	if e == nil {
		if f.failure != nil || !f.isMember() {
			return hosting.Outcome{}, f.bus.Failure()
		} else if ctx.Err() != nil {
			return hosting.Outcome{}, ctx.Err()
		}
		var err error
		if e, err = f.newSubagent(ctx, d); err != nil {
			return hosting.Outcome{}, err
		}
		e.poke()
	}
	if r := e.await(ctx, func(r *record) bool { return r.Status.Phase >= running }); r.Status.Run != nil {
		d.Started(r.Worker.Node, r.Status.Run.SessionKey)
	}
	var stored error
	if !e.await(ctx, (*record).hasEnded).hasEnded() {
		stored = e.cancel(context.WithoutCancel(ctx))
	}
	switch s := e.load().Status; {
	case s.Phase != ended:
		return hosting.Outcome{Run: drover.Run{Warning: stored.Error()}}, ctx.Err()
	case s.Exit == nil:
		return hosting.Outcome{Run: *s.Run, Status: s.Outcome}, nil
	case s.Exit.Reason == jobdir.Lost:
		return hosting.Outcome{Run: drover.Run{Error: s.Exit.Detail}, Status: drover.TaskLost}, nil
	default:
		return hosting.Outcome{}, errors.New("it " + e.load().endingText())
	}
}

func (f *Fleet) newSubagent(ctx context.Context, d hosting.Delegation) (*remoteJob, error) {
	file, err := f.Config.Load()
	if err := cmp.Or(err, permitSubagent(file.For(d.Session.Agent(), nil))); err != nil { // the rules may be newer than the session
		return nil, err
	}
	o := &order{Caller: caller{Session: string(d.Requester), Sandbox: confinementOf(d.Rights, d.Home)}}
	if d.Remote.Session != "" {
		o.Send = &wire.Send{SessionKey: d.Remote.Session, Message: d.Prompt, TimeoutSeconds: new(0.0)}
	} else {
		o.Spawn = &wire.Spawn{
			Task: d.Prompt, Label: d.Label, Model: d.Model, Runtime: d.Remote.Runtime, Workdir: d.Remote.Dir,
			RunTimeoutSeconds: new(float64(d.TimeoutMs) / 1000),
		}
		if d.Child != nil && d.Child.DeleteAfter {
			o.Spawn.Cleanup = "delete"
		}
	}
	r := record{Session: string(d.Session), Call: d.ID, IsSubagent: true, Selector: selector(d.Remote.Node), Order: o}
	if r.Selector.isName() {
		if r.Worker, err = f.locate(ctx, r.Selector); err != nil {
			return nil, err
		}
	}
	e, err := f.add(r, d.Secrets, time.Time{})
	return e, err
}

// hostSubagent returns the ending of a sub-agent's run on this node.
func (f *Fleet) hostSubagent(ctx context.Context, v *guestJob, o *order) (*remoteStatus, error) {
	if v.Run == "" {
		var err error
		v.Order = nil
		if v.Run, err = f.submit(v, o); err != nil {
			return nil, err
		}
		crashpoint.Reach(crashpoint.GuestJobSubmitted)
		retry(f.life, func() error { return f.saveGuestRecord(v.guestRecord, false) })
	}
	const forever = 100 * 365 * 24 * time.Hour
	run, err := f.Host.Wait(f.life, v.Run, time.Time{})
	if err == nil && run.EndedAt == 0 {
		v.set(remoteStatus{Phase: running, Run: new(run)}, nil)
		defer context.AfterFunc(ctx, func() {
			stop := hosting.Stop{Status: drover.TaskCancelled, Reason: "Cancelled by node " + v.Requester}
			_, _ = f.Host.Stop(f.life, stop, func(r hosting.RunInfo) bool { return r.ID == run.ID }) // its end shows below
		})()
	}
	last := run
	for err == nil && last.EndedAt == 0 {
		if last, err = f.Host.Wait(f.life, v.Run, time.Now().Add(forever)); last.EndedAt == 0 && !pause(f.life, minRetry) {
			return nil, f.life.Err()
		}
	}
	task, taskErr := f.Host.Task(v.Run)
	if task == nil || err != nil {
		return nil, cmp.Or[error](err, taskErr, wire.Refuse(wire.NotFound, "its run has no task"))
	}
	f.Ledger.Acknowledge(drover.Notice{ID: ledger.NoticeID(ledger.TaskID(v.Run))}) // it is the requester's to give
	return &remoteStatus{Phase: ended, Run: &last, Outcome: task.Status}, nil
}

// submit calls sessions_spawn or sessions_send, which start one run for each call's id.
func (f *Fleet) submit(v *guestJob, o *order) (runID string, err error) {
	request := f.guestRequest(v.Requester, o.Caller)
	request.ID, request.Operation, request.Body = v.ID, wire.SpawnTool, []byte(store.Encoded(o.Spawn))
	if o.Spawn == nil {
		request.Operation, request.Body = wire.SendTool, []byte(store.Encoded(o.Send))
	}
	response := f.table.Invoke(f.life, request, nil)
	if response.Done(false); response.Refusal != nil {
		return "", response.Refusal
	}
	var answer wire.Answer[drover.Subagent]
	if err := json.Unmarshal([]byte(store.Encoded(response.Result)), &answer); err != nil || answer.Details.RunID != "" {
		return answer.Details.RunID, err
	}
	return "", wire.Refuse(wire.Denied, "%s", answer.Details.Error)
}

// IsService implements hosting.Elsewhere.
func (f *Fleet) IsService(id string) bool {
	e := f.remoteJobs.get(id)
	if e == nil {
		return false
	}
	r := e.load()
	return r.Service || r.hasJob() && !r.hasEnded() && r.Status.Job.DeadlineAt == 0
}
