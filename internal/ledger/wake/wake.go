// Package wake holds the call of an idle client until its session has news.
//
// Each session has one waiter: the newest, unless its client prefers an older one. A client that begins a new
// conversation goes on waiting for the work of its old ones, which has nobody else to tell.
package wake

import (
	"context"
	"maps"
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
	// checkInterval is for what has no event: the client's end, and a schedule's removal.
	checkInterval = 5 * time.Second
	// wakeChars is as much as rides on a tool's result.
	wakeChars = 15_000
	// handoverTime is how long a client has, after a wake, to start the waiter that it prefers.
	// Until then no other waiter of that client takes a notice.
	handoverTime = 2 * time.Second
	// subagentTime is how long the notice of a client's own sub-agent is left for that sub-agent's next call.
	subagentTime = time.Minute
	// maxWaited is far above the conversations that have work outstanding at one time.
	maxWaited = 4096
)

// Waker answers inbox.wake. Its exported fields are set before the first call.
type Waker struct {
	Store  *store.Store
	Ledger *ledger.Ledger
	// WillEnd is false for the task of a service.
	WillEnd func(drover.Task) bool

	mu       sync.Mutex
	waiters  map[sessionkey.Key]*waiter // one that has been woken stays, for the next of its client to succeed
	replaced broadcast.Signal
}

// waiter is one call. Waker.mu guards the fields after startsAt.
type waiter struct {
	client    proctree.ID
	preferred bool
	startsAt  time.Time

	alone bool
	// renewals counts the later calls that have left their wait to this one.
	renewals int
	// wokeAt is when it took notices, and ended says that its call has returned.
	wokeAt time.Time
	ended  bool
}

type news = wire.Notices[drover.Notice]

// Operation returns inbox.wake.
func (w *Waker) Operation() api.Operation {
	return api.Unary(wire.AwaitWake, "Wait for the session's notices, and take them. It gives none once only services are outstanding, "+
		"or when a later call replaces it.", w.wait)
}

// Dismiss ends every wait, so that no waiter starts the daemon again.
func (w *Waker) Dismiss() {
	w.mu.Lock()
	defer w.mu.Unlock()
	clear(w.waiters)
	w.replaced.Broadcast()
}

func (w *Waker) wait(ctx context.Context, call *api.Call, in wire.Wake) (news, error) {
	none, me := news{Notices: []drover.Notice{}}, &waiter{client: call.Process, preferred: in.Preferred, alone: in.Alone}
	if call.Enclosed { // drover wakes an agent that it hosts, and any other would take the notices of whoever ran it
		return none, nil
	}
	if in.ClientPID != 0 && call.Process.PID != 0 { // a remote caller's is of another machine
		var err error
		if me.client, err = proctree.Identify(in.ClientPID); err != nil {
			return none, wire.Refuse(wire.NotFound, "clientPid: %v", err)
		}
	}
	enlisted, err := w.enlist(me, call.Session, in.Switched)
	if !enlisted {
		return none, err
	}
	defer w.update(func() { me.ended = true })
	for {
		replaced, changed, grew := w.replaced.Wait(), w.Ledger.Changed(), w.Ledger.Grew()
		notices, err := w.look(ctx, call, me, in.Schedules)
		if len(notices) > 0 {
			return news{Notices: notices}, nil
		} else if err != nil || len(w.sessionsOf(me)) == 0 {
			return none, err
		}
		pause := checkInterval
		if time.Now().Before(me.startsAt.Add(settleTime)) {
			pause = time.Until(me.startsAt)
		}
		select {
		case <-changed:
		case <-grew:
		case <-time.After(pause):
		case <-replaced:
			continue
		case <-ctx.Done():
			return none, context.Cause(ctx)
		}
		select {
		case <-time.After(settleTime):
		case <-replaced:
		}
	}
}

// look takes the notices of one of a waiter's sessions, and gives up the sessions that will have none.
func (w *Waker) look(ctx context.Context, call *api.Call, me *waiter, schedules bool) ([]drover.Notice, error) {
	var seen waiter
	w.update(func() { seen = *me })
	mayTake := func(starter ledger.Starter, notice drover.Notice) bool {
		return starter.Subagent == "" || seen.alone || time.Since(notice.CreatedAt.Time()) > subagentTime
	}
	for _, session := range w.sessionsOf(me) {
		expects, err := ledger.Current(ctx, w.Ledger, "", func() (bool, error) { return w.expectsNews(session, schedules) })
		if err != nil {
			return nil, err
		}
		if !expects || me.client.PID != 0 && !me.client.Alive() {
			w.release(me, session, seen.renewals)
			continue
		}
		if time.Now().Before(me.startsAt) {
			continue
		}
		notices, taken, err := w.Ledger.Take(ctx, string(session), wakeChars, mayTake)
		release := taken.Release
		if len(notices) > 0 {
			w.update(func() { me.wokeAt = time.Now() })
			call.AfterReceipt(func(delivered bool) {
				if delivered {
					w.Ledger.Acknowledge(notices...)
				}
				release()
			})
		}
		if len(notices) > 0 || err != nil {
			return notices, err
		}
	}
	return nil, nil
}

// expectsNews reports whether a session has a notice, or work that will end. Work moves from
// a schedule or an approval to a task, and from there to a notice, so they are read in that order.
func (w *Waker) expectsNews(session sessionkey.Key, schedules bool) (bool, error) {
	return store.Read(w.Store, func(q store.Querier) (expects bool, err error) {
		err = q.QueryRow(`SELECT EXISTS (SELECT 1 FROM deferred_commands WHERE body ->> 'session' = ?1)
			OR ?2 AND EXISTS (SELECT 1 FROM schedules WHERE agent = ?3 AND (next_at NOT NULL OR running) AND body ->> 'recipient' = ?1)`,
			session, schedules, session.Agent()).Scan(&expects)
		if expects || err != nil {
			return expects, err
		}
		tasks, err := ledger.LiveOf(q, session)
		if slices.ContainsFunc(tasks, w.WillEnd) || err != nil {
			return true, err
		}
		err = q.QueryRow(`SELECT EXISTS (SELECT 1 FROM notices WHERE session = ?)`, session).Scan(&expects)
		return expects, err
	})
}

// enlist makes a waiter the session's, and that of the other sessions of its client.
// It returns false if a preferred waiter goes on in its place.
func (w *Waker) enlist(me *waiter, session sessionkey.Key, switched bool) (bool, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.replaced.Broadcast()
	last := w.waiters[session]
	if last != nil && last.client == me.client && !me.preferred && !switched {
		if last.preferred && !last.ended && last.wokeAt.IsZero() {
			last.renewals++
			last.alone = me.alone
			return false, nil
		}
		me.startsAt = last.startsAt
		if !last.wokeAt.IsZero() {
			me.startsAt = last.wokeAt.Add(handoverTime)
		}
	}
	if last != nil && last.client == me.client && me.preferred {
		me.alone = last.alone // only the hooks of a turn know that
	}
	for other, older := range w.waiters {
		switch isMine := me.client.PID != 0 && older.client == me.client && other.Agent() == session.Agent(); {
		case isMine && !switched:
			w.waiters[other] = me
		case isMine, older.client.PID != 0 && !older.client.Alive():
			delete(w.waiters, other)
		}
	}
	if w.waiters == nil {
		w.waiters = map[sessionkey.Key]*waiter{}
	} else if len(w.waiters) >= maxWaited && w.waiters[session] == nil {
		return false, wire.Refuse(wire.Limit, "%d sessions are waiting for a wake already", maxWaited)
	}
	w.waiters[session] = me
	return true, nil
}

func (w *Waker) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *Waker) sessionsOf(me *waiter) []sessionkey.Key {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(w.waiters)), func(session sessionkey.Key) bool { return w.waiters[session] != me })
}

// release gives up a session, unless the waiter was renewed since it looked: that may have been for new work.
func (w *Waker) release(me *waiter, session sessionkey.Key, renewals int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waiters[session] == me && me.renewals == renewals {
		delete(w.waiters, session)
	}
}
