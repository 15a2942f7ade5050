package fleet

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/fleet/bus"
	"github.com/drover/drover/internal/ledger/store"
)

// conn returns the connection. If there is none, it refuses at once.
func (f *Fleet) conn(ctx context.Context) (bus.Conn, error) {
	conn, err := f.bus.Conn(ctx)
	return conn, asUnreachable(err)
}

// open sends a request on a new link, which the caller closes.
// The link is also closed when ctx ends, until the caller calls detach.
func (f *Fleet) open(ctx context.Context, to bus.Address, r request) (link bus.Link, detach func() bool, err error) {
	conn, err := f.bus.Conn(ctx)
	if err != nil {
		return nil, nil, bus.Undelivered(err)
	}
	link, err = conn.Open(to)
	if err != nil {
		return nil, nil, err
	}
	detach = context.AfterFunc(ctx, link.Close)
	if err := link.Send(r); err != nil {
		detach()
		link.Close()
		return nil, nil, err
	}
	return link, detach, nil
}

// ask sends a request that has one reply, and returns the refusal in that as an error.
func (f *Fleet) ask(ctx context.Context, to bus.Address, r request) (reply, error) {
	link, detach, err := f.open(ctx, to, r)
	if err != nil {
		return reply{}, err
	}
	defer link.Close()
	defer detach()
	var answer reply
	if err := link.Receive(&answer); err != nil {
		return reply{}, err
	}
	if answer.Refusal != nil {
		return answer, answer.Refusal
	}
	return answer, nil
}

// serve answers a link that another node has opened.
func (f *Fleet) serve(link bus.Link) {
	var (
		r      request
		answer reply
	)
	err := link.Receive(&r)
	switch {
	case err != nil:
	case r.Call != nil:
		f.answerCall(link, *r.Call)
		return
	case r.Inquiry != nil:
		answer.Status, err = f.answerInquiry(link.Context(), link.Peer().Node, *r.Inquiry)
	case r.Claim != "":
		answer.Granted, err = f.answerClaim(link.Peer(), r.Claim)
	default:
		answer.Node = new(f.describe())
	}
	if err != nil {
		answer = reply{Refusal: wire.RefusalOf(err)}
	}
	_ = link.Send(answer) // if the link has broken, the other node finds that out for itself
}

// hear takes in what a node has told all others. It must not block the bus.
func (f *Fleet) hear(from string, text []byte) {
	var n news
	if json.Unmarshal(text, &n) != nil {
		return
	}
	go func() {
		if n.Joined {
			f.directory.forget(from)
			f.pokeJobs(from)
		}
		if n.Wanted != "" {
			f.watchQueue(selector(n.Wanted))
		}
	}()
}

func encode(value any) json.RawMessage { return json.RawMessage(store.Encoded(value)) }

// isRefusal tells an answer, which is final, from a failure that another attempt may get past.
func isRefusal(err error) bool {
	_, ok := errors.AsType[*wire.Refusal](err)
	return ok
}

func asUnreachable(err error) error {
	if err == nil || isRefusal(err) {
		return err
	}
	return wire.Refuse(wire.Unreachable, "%v", err)
}
