package wake

import (
	"slices"
	"time"

	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/sys/proctree"
)

const (
	// handoverTime is how long a client has, after a wake, to start the waiter that it prefers.
	// Until then no other waiter of that client takes a notice.
	handoverTime = 2 * time.Second
	// maxWaited is far above the conversations that have work outstanding at one time.
	maxWaited = 4096
)

// waiter is one call of inbox.wake. Waker.mu guards the fields after startsAt.
type waiter struct {
	client    proctree.ID
	preferred bool
	// startsAt is when it may first take notices.
	startsAt time.Time

	// alone says that the client runs no sub-agent of its own.
	alone bool
	// renewals counts the later calls that have left their wait to this one.
	renewals int
	// wokeAt is when it took notices.
	wokeAt time.Time
	// ended says that its call has returned.
	ended bool
}

func (me *waiter) clientIsGone() bool { return me.client.PID != 0 && !me.client.Alive() }

// register makes a waiter the session's, and that of the other sessions of its client unless that has switched
// away from them. It returns false if a preferred waiter goes on in its place.
func (w *Waker) register(me *waiter, session sessionkey.Key, switched bool) (bool, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.replaced.Broadcast()
	last := w.waiters[session]
	if last != nil && last.client == me.client && !me.succeed(last, switched) {
		return false, nil
	}
	for other, older := range w.waiters {
		sameClient := me.client.PID != 0 && older.client == me.client && other.Agent() == session.Agent()
		if sameClient && !switched {
			w.waiters[other] = me
		} else if sameClient || older.clientIsGone() {
			delete(w.waiters, other)
		}
	}
	if len(w.waiters) >= maxWaited && w.waiters[session] == nil {
		return false, wire.Refuse(wire.Limit, "%d sessions are waiting for a wake already", maxWaited)
	}
	w.waiters[session] = me
	return true, nil
}

// succeed takes over from the client's last waiter for the session. It returns false if that one goes on instead.
func (me *waiter) succeed(last *waiter, switched bool) bool {
	switch {
	case me.preferred:
		me.alone = last.alone // only the hooks of a turn know of the client's sub-agents
	case switched:
	case !last.wokeAt.IsZero():
		me.startsAt = last.wokeAt.Add(handoverTime)
	case last.preferred && !last.ended:
		last.renewals++
		last.alone = me.alone
		return false
	default:
		me.startsAt = last.startsAt
	}
	return true
}

func (w *Waker) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *Waker) sessionsOf(me *waiter) []sessionkey.Key {
	w.mu.Lock()
	defer w.mu.Unlock()
	var sessions []sessionkey.Key
	for session, waiter := range w.waiters {
		if waiter == me {
			sessions = append(sessions, session)
		}
	}
	slices.Sort(sessions)
	return sessions
}

// release gives up a session, unless the waiter was renewed since it looked: that may have been for new work.
func (w *Waker) release(me *waiter, session sessionkey.Key, renewals int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waiters[session] == me && me.renewals == renewals {
		delete(w.waiters, session)
	}
}
