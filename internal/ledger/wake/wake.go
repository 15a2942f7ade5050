// Package wake holds the call of an idle client until its session has news.
//
// Each session has one waiter: the newest, unless its client prefers an older one. A client that begins a new
// conversation goes on waiting for the work of its old ones, which has nobody else to tell.
package wake

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/ledger"
	"github.com/drover/drover/internal/ledger/store"
	"github.com/drover/drover/internal/sys/broadcast"
	"github.com/drover/drover/internal/sys/proctree"
)

const (
	// settleTime lets a burst of endings make one wake, and leaves an ending to a call that is waiting for it.
	settleTime = 250 * time.Millisecond
	// clientCheckInterval is how often a waiter looks whether its client process has ended, which is no event.
	clientCheckInterval = 5 * time.Second
	// wakeChars is as much as a tool's result carries of notices.
	wakeChars = 15_000
	// subagentTime is how long the notice of a client's own sub-agent is left for that sub-agent's next call.
	subagentTime = time.Minute
)

// Waker answers inbox.wake.
type Waker struct {
	store  *store.Store
	ledger *ledger.Ledger

	saving sync.Mutex                     // taken before mu
	saved  map[sessionkey.Key]proctree.ID // the table wake_clients; nil until it has been read

	mu       sync.Mutex
	waiters  map[sessionkey.Key]*waiter // a waiter that has been woken stays, for its client's next one to succeed
	replaced broadcast.Signal
}

// New returns a waker that has no waiters.
func New(s *store.Store, tasks *ledger.Ledger) *Waker {
	return &Waker{store: s, ledger: tasks, waiters: map[sessionkey.Key]*waiter{}}
}

type news = wire.Notices[drover.Notice]

// Operation returns inbox.wake.
func (w *Waker) Operation() api.Operation {
	const summary = "Wait for the session's notices, and take them. " +
		"It gives none once there is nothing to wait for, or when a later call replaces it."
	return api.Unary(wire.AwaitWake, summary, w.wait)
}

// Dismiss ends every wait, so that no waiter starts the daemon again.
func (w *Waker) Dismiss() {
	w.mu.Lock()
	defer w.mu.Unlock()
	clear(w.waiters)
	w.replaced.Broadcast()
}

func (w *Waker) wait(ctx context.Context, call *api.Call, in wire.Wake) (news, error) {
	none := news{Notices: []drover.Notice{}}
	if call.Enclosed { // drover wakes an agent that it hosts, and any other would take the notices of whoever ran it
		return none, nil
	}
	me := &waiter{client: call.Process, preferred: in.Preferred, alone: in.Alone}
	if in.ClientPID != 0 && call.Process.PID != 0 { // a remote caller's pid is of another machine
		client, err := proctree.Identify(in.ClientPID)
		if err != nil {
			return none, wire.Refuse(wire.NotFound, "clientPid: %v", err)
		}
		me.client = client
	}
	if err := w.loadClients(); err != nil {
		return none, err
	}
	registered, err := w.register(me, call.Session, in.Switched)
	if !registered {
		return none, err
	}
	defer w.update(func() { me.ended = true })
	for {
		replaced := w.replaced.Wait()
		found, err := w.look(ctx, call, me, in.Schedules)
		w.saveClients()
		if len(found.notices) > 0 {
			return news{Notices: found.notices}, nil
		}
		if err != nil || len(w.sessionsOf(me)) == 0 {
			return none, err
		}
		if err := me.sleep(ctx, found, replaced); err != nil {
			return none, err
		}
	}
}

// finding is the result of one look at a waiter's sessions.
type finding struct {
	notices []drover.Notice
	// changed is closed when the ledger changes after the look began.
	changed <-chan struct{}
	// dueAt are the times at which a notice that was left alone may be taken.
	dueAt []time.Time
}

// sleep returns when another look may find something else.
func (me *waiter) sleep(ctx context.Context, last finding, replaced <-chan struct{}) error {
	var due <-chan time.Time
	if len(last.dueAt) > 0 {
		due = time.After(time.Until(slices.MinFunc(last.dueAt, time.Time.Compare)))
	}
	for isQuiet := true; isQuiet; {
		isQuiet = false
		select {
		case <-last.changed:
		case <-due:
		case <-time.After(clientCheckInterval):
			isQuiet = !me.clientIsGone()
		case <-replaced:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	select {
	case <-time.After(settleTime):
	case <-replaced:
	}
	return nil
}

// look takes the notices of one of a waiter's sessions, and gives up the sessions that will have none.
// A client that stays open whether or not its hook waits is inBackground.
func (w *Waker) look(ctx context.Context, call *api.Call, me *waiter, inBackground bool) (found finding, err error) {
	var seen waiter
	w.update(func() { seen = *me })
	mayTake := func(starter ledger.Starter, notice drover.Notice) bool {
		dueAt := notice.CreatedAt.Time().Add(subagentTime)
		if starter.Subagent == "" || seen.alone || !time.Now().Before(dueAt) {
			return true
		}
		found.dueAt = append(found.dueAt, dueAt)
		return false
	}
	for _, session := range w.sessionsOf(me) {
		pending, changed, err := w.ledger.Pending(ctx, session)
		if err != nil {
			return found, err
		}
		if found.changed == nil {
			found.changed = changed
		}
		if !isWorthWaitingFor(pending, inBackground) || me.clientIsGone() {
			w.release(me, session, seen.renewals)
			continue
		}
		if time.Now().Before(me.startsAt) {
			found.dueAt = append(found.dueAt, me.startsAt)
			continue
		}
		if len(pending.Notices) == 0 {
			continue
		}
		notices, claim, err := w.ledger.Take(ctx, string(session), wakeChars, mayTake)
		if len(notices) > 0 {
			w.update(func() { me.wokeAt = time.Now() })
			claim.For(call).Use()
			return finding{notices: notices}, nil
		}
		if err != nil {
			return found, err
		}
	}
	return found, nil
}

// isWorthWaitingFor reports whether a session has news, or may get some. Services and schedules
// need never end, so only a client that the wait does not hold open waits for them.
func isWorthWaitingFor(pending ledger.Pending, inBackground bool) bool {
	if len(pending.Notices) > 0 || len(pending.Tasks) > 0 {
		return true
	}
	return inBackground && (len(pending.Services) > 0 || pending.Scheduled)
}
