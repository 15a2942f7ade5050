package inbox

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/ledger"
	"github.com/drover/drover/internal/ledger/store"
)

const (
	defaultWait, maxWait = 30 * time.Second, 24 * time.Hour
	// holdTimeout is how long a reader waits to learn whether a reply in flight arrives.
	holdTimeout = 500 * time.Millisecond
)

type listing = wire.Notices[drover.Notice]

// Operations returns inbox.*.
func (in *Inbox) Operations() []api.Operation {
	return []api.Operation{
		api.Unary(wire.ListInbox, "List a session's notices, oldest first. It acknowledges nothing.", in.list),
		api.Unary(wire.WaitInbox, "As inbox.list, but wait for a notice if there is none.", in.wait),
		api.Unary(wire.AckInbox, "Acknowledge notices, which removes them.", in.ack),
	}
}

// sessionOf returns the session that a call means, or "" for all.
func sessionOf(call *api.Call, which wire.Inbox) (string, error) {
	session := call.Session
	if which.SessionKey != "" {
		session = sessionkey.Parse(which.SessionKey, call.Session.Agent())
	} else if which.All && call.Operator {
		return "", nil
	}
	if session != call.Session && !call.Operator {
		return "", wire.Refuse(wire.Denied, "only the operator may use the inbox of another session")
	}
	return string(session), nil
}

func (in *Inbox) list(ctx context.Context, call *api.Call, which wire.Inbox) (listing, error) {
	return in.wait(ctx, call, wire.InboxWait{Inbox: which, TimeoutMs: new(int64)})
}

func (in *Inbox) wait(ctx context.Context, call *api.Call, request wire.InboxWait) (listing, error) {
	session, err := sessionOf(call, request.Inbox)
	if err != nil {
		return listing{}, err
	}
	timeoutMs := min(*cmp.Or(request.TimeoutMs, new(defaultWait.Milliseconds())), maxWait.Milliseconds())
	deadline := call.Began.Add(time.Duration(max(timeoutMs, 0)) * time.Millisecond)
	var heldUntil time.Time
	for {
		changed := in.changed.Wait()
		notices, held, err := in.unread(ctx, session)
		if held && heldUntil.IsZero() {
			heldUntil = time.Now().Add(holdTimeout)
		} else if !held {
			heldUntil = time.Time{}
		}
		wakeAt := cmp.Or(heldUntil, deadline)
		if err != nil || len(notices) > 0 && !held || !time.Now().Before(wakeAt) {
			return listing{Notices: notices}, err
		}
		select {
		case <-changed:
		case <-time.After(time.Until(wakeAt)):
		case <-ctx.Done():
			return listing{}, context.Cause(ctx)
		}
	}
}

// unread returns a session's notices, and whether a reply in flight may be about to acknowledge one.
func (in *Inbox) unread(ctx context.Context, session string) (notices []drover.Notice, held bool, err error) {
	notices, err = ledger.Current(ctx, in.ledger, session, func() ([]drover.Notice, error) {
		in.reading.Lock()
		defer in.reading.Unlock()
		notices, err := in.Peek(session)
		held = slices.ContainsFunc(notices, func(n drover.Notice) bool { return in.IsHeld(n.ID) })
		return notices, err
	})
	return notices, held, err
}

func (in *Inbox) ack(ctx context.Context, call *api.Call, request wire.InboxAck) (wire.Acknowledged, error) {
	session, err := sessionOf(call, wire.Inbox{SessionKey: request.SessionKey, All: true})
	if err != nil {
		return wire.Acknowledged{}, err
	}
	named := func(q store.Querier) ([]drover.Notice, error) {
		return store.Bodies[drover.Notice](q, `SELECT body FROM notices WHERE id IN (SELECT value FROM json_each(?))`, store.Encoded(request.IDs))
	}
	notices, err := ledger.Current(ctx, in.ledger, session, func() ([]drover.Notice, error) { return store.Read(in.store, named) })
	notices = slices.DeleteFunc(notices, func(n drover.Notice) bool { return session != "" && n.SessionKey != session })
	in.Acknowledge(notices...)
	return wire.Acknowledged{Count: len(notices)}, err
}
