package approvals

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/command/launch"
	"github.com/drover/drover/internal/command/sandbox"
	"github.com/drover/drover/internal/command/shell"
	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/keeper/mask"
	"github.com/drover/drover/internal/ledger"
	"github.com/drover/drover/internal/ledger/store"
	"github.com/drover/drover/internal/sys/crashpoint"
	"github.com/drover/drover/internal/sys/limits"
	"github.com/drover/drover/internal/sys/proctree"
)

const (
	retryPause = 500 * time.Millisecond
	// traceWindow is within the time for which a command that started is sure to be found again.
	traceWindow = 9 * time.Minute
	// returnWindow is how long a decision waits for a caller that a restart has cut off.
	returnWindow = time.Minute
)

// deferred is what is stored of a command that a person is asked about.
type deferred struct {
	Call      string         `json:"call"`
	Session   sessionkey.Key `json:"session"`
	Client    ledger.Starter `json:"client,omitzero"`
	Workspace string         `json:"workspace"`
	BaseEnv   shell.Env      `json:"baseEnv"`
	Umask     int            `json:"umask"`
	Limits    *limits.Limits `json:"limits,omitempty"`
	Granted   sandbox.Rights `json:"granted,omitzero"`
	// Args have the folder that was shown.
	Args wire.Exec `json:"args"`
	// Secrets are those that Args spell out, which stay masked if a restart costs it its caller's environment.
	Secrets []mask.Secret `json:"secrets,omitempty"`
	// RealDir is where that folder led, with its links followed.
	RealDir string `json:"realDir"`
	// Detaches says that it may start without its call.
	Detaches bool `json:"detaches,omitempty"`
}

// attempt is stored before a command is handed to a keeper.
type attempt struct {
	At   drover.Instant `json:"at"`
	Boot string         `json:"boot"`
}

type deferredRow struct {
	ID string `json:"id"`
	deferred
	Attempt *attempt `json:"attempt,omitempty"`
}

// deferral is an open request. The fields after turn belong to whoever has taken it: its call, or else follow.
type deferral struct {
	id string
	deferred
	turn chan struct{}

	env            shell.Env     // nil once a restart has cost it
	inherited      []mask.Secret // see config.Settings
	attempt        *attempt
	yielded, ended bool
}

func (d *deferral) take(ctx context.Context) error {
	select {
	case d.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (d *deferral) release() { <-d.turn }

func (d *deferral) save(tx *store.Tx, a *attempt) error {
	_, err := tx.Exec(`INSERT OR REPLACE INTO deferred_commands (approval, body) VALUES (?, ?)`, d.id, store.Encoded(deferredRow{d.id, d.deferred, a}))
	return err
}

func realDir(dir string) string {
	target, _ := filepath.EvalSymlinks(dir) // the keeper reports a folder that has just gone
	return target
}

func noticeID(approval string) string { return ledger.NoticeID("approval:" + approval) }

// Resume takes up the requests that the last daemon left open. plan is for those that start without their call.
func (g *Guard) Resume(plan Planner) {
	g.plan = plan
	rows, err := store.Read(g.store, func(q store.Querier) ([]deferredRow, error) {
		return store.Bodies[deferredRow](q, `SELECT body FROM deferred_commands`)
	})
	if err != nil {
		g.Log.Warn("cannot read the commands that wait for approval; none of them starts before the next restart", "error", err)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, row := range rows {
		d := &deferral{id: row.ID, deferred: row.deferred, attempt: row.Attempt, turn: make(chan struct{}, 1)}
		g.open[d.id] = d
		go g.follow(d)
	}
}

// ask stores a request, and returns it taken.
func (g *Guard) ask(call *api.Call, r Request, request openRequest, secrets []mask.Secret) (*deferral, error) {
	d := &deferral{id: request.ID, env: call.Env, turn: make(chan struct{}, 1), deferred: deferred{
		Call: call.ID, Session: call.Session, Client: call.Starter(), Workspace: call.ClientDir, BaseEnv: call.Env.Base(), Umask: call.Umask,
		Limits:  call.Limits,
		Granted: call.Granted, Args: r.Args, Detaches: !r.YieldAt.IsZero(),
	}}
	d.Args.Workdir, d.RealDir = request.Dir, realDir(request.Dir)
	d.Secrets = mask.Within(secrets, slices.AppendSeq([]string{r.Args.Line, r.Args.Stdin}, maps.Values(r.Args.Env))...)
	d.inherited = call.Settings.InheritedSecrets
	d.turn <- struct{}{}
	isRepeat := false
	err := g.store.Write(func(tx *store.Tx) error {
		added, err := g.add(tx, request, call.Settings.Hosting.ApprovalTimeout)
		if isRepeat = !added; err != nil || isRepeat {
			return err
		}
		return d.save(tx, nil)
	})
	if err != nil {
		return nil, err
	} else if isRepeat {
		return nil, g.endedRefusal(d.id)
	}
	g.mu.Lock()
	g.open[d.id] = d
	g.mu.Unlock()
	go g.follow(d)
	crashpoint.Reach(crashpoint.ApprovalAsked)
	return d, nil
}

// follow deals with a request's decision, unless its call does.
func (g *Guard) follow(d *deferral) {
	for !g.settle(d) {
		if !g.pause(retryPause) {
			return
		}
	}
}

func (g *Guard) pause(duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-g.life.Done():
		return false
	}
}

func (g *Guard) settle(d *deferral) (done bool) {
	approval, err := g.await(g.life, d.id)
	isGone := errors.Is(err, wire.NotFound) // the database was replaced
	if err != nil && !isGone || !d.Detaches && !g.pause(returnWindow) || d.take(g.life) != nil {
		return false
	}
	defer d.release()
	switch {
	case d.ended:
	case isGone, !d.Detaches:
		g.end(d)
	default:
		admitted, err := g.Gate.Admit()
		if err != nil {
			return false
		}
		defer admitted()
		if j, err := g.carryOut(d, approval, g.plan, true); err == nil {
			j.Answered(true)
		}
	}
	return d.ended
}

// carryOut starts the command of a request that has a decision, or refuses it. The job is held. If
// the error may pass, the request stays open. A detached command and a detached refusal give a notice.
func (g *Guard) carryOut(d *deferral, approval drover.Approval, plan Planner, detached bool) (*job.Job, error) {
	j, err := g.launch(d, approval, plan, detached)
	if err == nil {
		if err = launch.Confirm(context.WithoutCancel(g.life), j); err != nil {
			j.Answered(true)
			j = nil
		}
	}
	if _, isFinal := errors.AsType[*wire.Refusal](err); err != nil && (!isFinal || errors.Is(err, wire.Stopping)) {
		return nil, err
	}
	if j != nil && detached {
		j.Background()
		g.Watcher.Follow(j)
	}
	crashpoint.Reach(crashpoint.ApprovalCarriedOut)
	g.endWith(d, j, err, detached)
	return j, err
}

func (g *Guard) launch(d *deferral, approval drover.Approval, plan Planner, detached bool) (*job.Job, error) {
	if j := g.Jobs.Claim(string(d.Session), d.Call); j != nil {
		return j, nil
	}
	boot := proctree.BootID()
	if a := d.attempt; a != nil && (a.Boot != boot || time.Since(a.At.Time()) > traceWindow) {
		return nil, wire.Refuse(wire.Conflict, "drover stopped while it was starting the command, and cannot tell whether it ran; it was not started again")
	}
	call := &api.Call{
		ID: d.Call, Began: time.Now(), Process: d.Client.ID, Subagent: d.Client.Subagent, Session: d.Session,
		Dir: d.Args.Workdir, ClientDir: d.Workspace, Env: d.env, Umask: d.Umask, Granted: d.Granted,
		Limits: d.Limits,
	}
	if d.env == nil {
		call.Env = d.BaseEnv
	}
	call.Configure(g.Config)
	call.Settings.InheritedSecrets = slices.Concat(d.inherited, d.Secrets)
	if approval.Decision == drover.Deny || approval.Decision == drover.Withdrawn {
		return nil, g.conclude(judgement{}, approval)
	}
	if err := g.startups.Prepare(context.WithoutCancel(g.life), call, d.Args.Command); err != nil {
		return nil, err
	}
	start, err := plan(call, d.Args)
	if err != nil {
		_ = g.audit(approval, drover.Refused, "at launch: "+err.Error()) // it is refused either way
		return nil, err
	}
	if approval.Confined && !start.Record.Rights.Confined {
		return nil, wire.Refuse(wire.Denied, "it was shown as running in a sandbox, which config.json5 has since turned off, so nothing was run")
	}
	if realDir(start.Record.Dir) != d.RealDir {
		return nil, wire.Refuse(wire.Denied, "%.300s now leads to another folder than when it was shown, so nothing was run", start.Record.Dir)
	}
	j, err := g.judgePlan(call, d.Args, start)
	if err == nil {
		err = g.conclude(j, approval)
	}
	if err != nil {
		return nil, err
	}
	start.Record.Approval, start.Record.LostEnv = d.id, d.env == nil
	if detached { // its session does not know that it has started, so even a silent success is news
		start.Record.Background, start.Record.Notify = true, jobdir.NotifyAlways
	}
	a := &attempt{now(), boot}
	if err := g.store.Write(func(tx *store.Tx) error { return d.save(tx, a) }); err != nil {
		return nil, err
	}
	d.attempt = a
	crashpoint.Reach(crashpoint.ApprovalAttempted)
	return launch.StartJudged(context.WithoutCancel(g.life), g.Jobs, call, start)
}

func (g *Guard) end(d *deferral) { g.endWith(d, nil, nil, false) }

// endWith closes a request with its command, or with the reason that it has none.
func (g *Guard) endWith(d *deferral, j *job.Job, refusal error, notify bool) {
	d.ended, d.env = true, nil
	write := func() bool {
		err := g.store.Write(func(tx *store.Tx) error { return g.close(tx, d, j, refusal, notify) })
		if err == nil {
			g.mu.Lock()
			delete(g.open, d.id)
			g.mu.Unlock()
		}
		return err == nil
	}
	if write() {
		return
	}
	if j != nil {
		j.List() // so that the next daemon finds it, and does not start it again
	}
	go func() {
		for g.pause(retryPause) {
			if write() {
				return
			}
		}
	}()
}

func (g *Guard) close(tx *store.Tx, d *deferral, j *job.Job, refusal error, notify bool) error {
	if len(d.Secrets) > 0 {
		tx.DeletesPrivateText()
	}
	if _, err := tx.Exec(`DELETE FROM deferred_commands WHERE approval = ?`, d.id); err != nil || j == nil && refusal == nil {
		return err
	}
	approval, err := find(tx, d.id)
	if errors.Is(err, wire.NotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if refusal == nil {
		approval.JobID = j.ID
	} else {
		approval.Error = refusal.Error()
	}
	if _, err := tx.Exec(`UPDATE approvals SET body = ? WHERE id = ?`, store.Encoded(approval), d.id); err != nil || refusal == nil || !notify {
		return err
	}
	return g.Ledger.Post(tx, drover.Notice{
		ID: noticeID(d.id), SessionKey: string(d.Session), Kind: ledger.NoticeExec, CreatedAt: now(),
		Text: fmt.Sprintf("The command (%s) that waited for approval %s has no session: %v.", shell.Name(approval.Command), d.id, refusal),
	}, d.Client)
}
