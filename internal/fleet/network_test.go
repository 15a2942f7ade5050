package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/drover/drover/internal/fleet/bus"
	"github.com/drover/drover/internal/sys/broadcast"
)

// network stands in for a NATS server and its three streams.
type network struct {
	changed broadcast.Signal

	mu      sync.Mutex
	online  map[string]*fakeNode
	records map[string][]byte
	tickets []*fakeTicket
	endings []fakeEnding
}

type fakeEnding struct {
	requester, worker string
	text              []byte
}

func newNetwork() *network {
	return &network{online: map[string]*fakeNode{}, records: map[string][]byte{}}
}

func (n *network) newBus(options bus.Options) bus.Bus {
	return &fakeNode{Options: options, network: n, connected: make(chan struct{})}
}

func (n *network) update(edit func()) {
	n.mu.Lock()
	edit()
	n.mu.Unlock()
	n.changed.Broadcast()
}

// waitFor calls found under the lock at every change, until it holds. It returns false if ctx ends first.
func (n *network) waitFor(ctx context.Context, found func() bool) bool {
	for ctx.Err() == nil {
		changed := n.changed.Wait()
		n.mu.Lock()
		ok := found()
		n.mu.Unlock()
		if ok {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return false
}

// ticketIDs returns the ids in all queues, oldest first.
func (n *network) ticketIDs() (ids []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, ticket := range n.tickets {
		ids = append(ids, ticket.id)
	}
	return ids
}

// fakeNode is a bus.Bus and its only bus.Conn.
type fakeNode struct {
	bus.Options
	network   *network
	connected chan struct{}
	life      context.Context //nolint:containedctx // it is the connection's own
}

func (c *fakeNode) Run(ctx context.Context) {
	c.life = ctx
	c.network.update(func() { c.network.online[c.Name] = c })
	close(c.connected)
	go c.Joined(c)
	<-ctx.Done()
	c.network.update(func() { delete(c.network.online, c.Name) })
}

func (c *fakeNode) Conn(context.Context) (bus.Conn, error) {
	<-c.connected
	return c, c.life.Err()
}

func (*fakeNode) Failure() error                { return nil }
func (*fakeNode) Prepare(context.Context) error { return nil }
func (c *fakeNode) Context() context.Context    { return c.life }
func (c *fakeNode) address() bus.Address        { return bus.Address{Node: c.Name, Epoch: c.Epoch} }

func (c *fakeNode) Open(to bus.Address) (bus.Link, error) {
	c.network.mu.Lock()
	peer := c.network.online[to.Node]
	c.network.mu.Unlock()
	if peer == nil || peer.address() != to {
		return nil, bus.Undelivered(errors.New("it is not connected"))
	}
	life, end := context.WithCancel(peer.life)
	there, back := make(chan []byte, 8), make(chan []byte, 8)
	go func() {
		defer end()
		peer.Serve(&fakeLink{peer: c.address(), life: life, end: end, in: there, out: back})
	}()
	return &fakeLink{peer: to, life: life, end: end, in: back, out: there}, nil
}

func (c *fakeNode) Broadcast(news []byte) error {
	c.network.mu.Lock()
	nodes := slices.Collect(maps.Values(c.network.online))
	c.network.mu.Unlock()
	for _, node := range nodes {
		node.News(c.Name, news)
	}
	return nil
}

func (c *fakeNode) Register(_ context.Context, record []byte) error {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	c.network.records[c.Name] = record
	return nil
}

func (c *fakeNode) Lookup(_ context.Context, node string) ([]byte, time.Time, error) {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	if record := c.network.records[node]; record != nil {
		return record, time.Now(), nil
	}
	return nil, time.Time{}, bus.ErrNoNode
}

func (c *fakeNode) Names(context.Context) ([]string, error) {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	return slices.Sorted(maps.Keys(c.network.records)), nil
}

func (c *fakeNode) Enqueue(_ context.Context, selector, id string) error {
	n := c.network
	n.update(func() {
		if !slices.ContainsFunc(n.tickets, func(t *fakeTicket) bool { return t.id == id }) {
			n.tickets = append(n.tickets, &fakeTicket{network: n, requester: c.address(), selector: selector, id: id})
		}
	})
	return nil
}

func (c *fakeNode) Queue(_ context.Context, selector string) (bus.Queue, error) {
	return fakeQueue{network: c.network, selector: selector}, nil
}

func (c *fakeNode) PublishEnding(_ context.Context, requester string, text []byte) error {
	n := c.network
	n.update(func() { n.endings = append(n.endings, fakeEnding{requester: requester, worker: c.Name, text: text}) })
	return nil
}

func (c *fakeNode) TakeEndings(ctx context.Context, take func(worker string, ending []byte) error) error {
	n := c.network
	var next fakeEnding
	pop := func() bool {
		i := slices.IndexFunc(n.endings, func(e fakeEnding) bool { return e.requester == c.Name })
		if i >= 0 {
			next = n.endings[i]
			n.endings = slices.Delete(n.endings, i, i+1)
		}
		return i >= 0
	}
	for n.waitFor(ctx, pop) {
		if err := take(next.worker, next.text); err != nil {
			n.update(func() { n.endings = append(n.endings, next) })
			return err
		}
	}
	return ctx.Err()
}

type fakeQueue struct {
	network  *network
	selector string
}

func (q fakeQueue) Next(ctx context.Context) (bus.Ticket, error) {
	var next *fakeTicket
	take := func() bool {
		for _, ticket := range q.network.tickets {
			if ticket.selector == q.selector && !ticket.isTaken {
				ticket.isTaken = true
				next = ticket
				return true
			}
		}
		return false
	}
	if !q.network.waitFor(ctx, take) {
		return nil, ctx.Err()
	}
	return next, nil
}

type fakeTicket struct {
	network      *network
	requester    bus.Address
	selector, id string
	isTaken      bool
}

func (t *fakeTicket) ID() string             { return t.id }
func (t *fakeTicket) Requester() bus.Address { return t.requester }
func (t *fakeTicket) Return()                { t.network.update(func() { t.isTaken = false }) }
func (t *fakeTicket) Postpone()              { time.AfterFunc(2*time.Second, t.Return) }

func (t *fakeTicket) Done() {
	n := t.network
	n.update(func() { n.tickets = slices.DeleteFunc(n.tickets, func(other *fakeTicket) bool { return other == t }) })
}

// fakeLink is one end of a link. Values cross it as JSON, as on a real one.
type fakeLink struct {
	peer    bus.Address
	life    context.Context //nolint:containedctx // it is the link's own
	end     func()
	in, out chan []byte
}

func (l *fakeLink) Peer() bus.Address        { return l.peer }
func (l *fakeLink) Context() context.Context { return l.life }
func (l *fakeLink) Close()                   { l.end() }

func (l *fakeLink) Send(value any) error {
	select {
	case l.out <- encode(value):
		return nil
	case <-l.life.Done():
		return l.life.Err()
	}
}

func (l *fakeLink) Receive(value any) error {
	select {
	case text := <-l.in:
		return json.Unmarshal(text, value)
	case <-l.life.Done():
		if len(l.in) > 0 {
			return json.Unmarshal(<-l.in, value)
		}
		return errors.New("it broke off the call")
	}
}
