// Package bus is all that a fleet asks of NATS: links between nodes, and three JetStream streams.
//
// Every subject holds its sender's name in a fixed place, and a receiver takes the
// sender from there alone. NATS permissions can so keep a node from posing as
// another. Nothing is ever sent to a reply subject that another node has chosen.
package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/drover/drover/internal/config"
	"github.com/drover/drover/internal/sys/broadcast"
)

const (
	dialTimeout = 2 * time.Second
	// A server that answers no ping is given up on after three intervals.
	serverPingInterval = 3 * time.Second
	// The pause between attempts to connect doubles within these bounds.
	minRedial, maxRedial = 25 * time.Millisecond, time.Second
)

// Address names one installation of a node. A node that has lost its records gets a new Epoch,
// so it never receives a repeated order that only the lost records could tell from a new one.
type Address struct {
	Node  string `json:"node"`
	Epoch string `json:"epoch"`
}

// Options say where a Bus connects, and who is told.
type Options struct {
	// Membership has absolute paths.
	config.Membership
	Epoch string
	Log   *slog.Logger
	// IsWorker reports whether the configuration asks this node to take work now.
	IsWorker func() bool
	// Serve answers a link that another node has opened, which is closed when it returns.
	Serve func(Link)
	// News takes what a node has told all others. It must not block.
	News func(from string, news []byte)
	// Joined is called once for each connection, and may work until that ends.
	Joined func(Conn)
}

// natsBus implements Bus.
type natsBus struct {
	Options
	changed broadcast.Signal

	mu      sync.Mutex
	conn    *natsConn
	failure error // both are nil until the first attempt is over
}

// New returns a bus that does nothing until Run.
func New(options Options) Bus { return &natsBus{Options: options} }

// Run connects, and does so again whenever the connection is lost, until ctx ends. The client's own
// reconnection is off: each connection begins afresh, and nothing that was meant for the last is sent on it.
func (b *natsBus) Run(ctx context.Context) {
	for pause := minRedial; ctx.Err() == nil; pause = min(2*pause, maxRedial) {
		conn, err := b.connect(ctx)
		if err == nil {
			b.set(conn, nil)
			go b.Joined(conn)
			<-conn.life.Done()
			conn.nats.Close()
			err = context.Cause(conn.life)
			pause = minRedial
		}
		if ctx.Err() == nil {
			b.set(nil, fmt.Errorf("no connection to NATS at %s: %w", b.URL, err))
			time.Sleep(pause/2 + rand.N(pause/2))
		}
	}
}

func (b *natsBus) set(conn *natsConn, failure error) {
	b.mu.Lock()
	if conn != nil {
		b.Log.Info("joined the fleet", "node", b.Name, "server", conn.nats.ConnectedUrl())
	} else if b.failure == nil {
		b.Log.Warn("the fleet is out of reach; local work goes on", "error", failure)
	}
	b.conn, b.failure = conn, failure
	b.mu.Unlock()
	b.changed.Broadcast()
}

func (b *natsBus) Failure() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.failure
}

func (b *natsBus) Conn(ctx context.Context) (Conn, error) {
	for {
		changed := b.changed.Wait()
		b.mu.Lock()
		conn, failure := b.conn, b.failure
		b.mu.Unlock()
		if conn != nil {
			return conn, nil
		}
		if failure != nil {
			return nil, failure
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// natsConn implements Conn.
type natsConn struct {
	bus  *natsBus
	nats *nats.Conn
	js   jetstream.JetStream
	life context.Context //nolint:containedctx // it is the connection's own
	end  context.CancelCauseFunc

	mu      sync.Mutex
	links   map[linkKey]*natsLink
	streams map[string]jetstream.Stream
	stalls  map[consumerKey]time.Time // since when each consumer has been unavailable
	denial  error                     // the last thing that the server would not permit
}

func (c *natsConn) Context() context.Context { return c.life }

func (b *natsBus) connect(ctx context.Context) (*natsConn, error) {
	if b.IsWorker() && !b.HasCredentials() {
		return nil, ErrNoCredentials
	}
	options, err := b.credentials()
	if err != nil {
		return nil, err
	}
	c := &natsConn{bus: b, links: map[linkKey]*natsLink{}, streams: map[string]jetstream.Stream{}}
	c.life, c.end = context.WithCancelCause(ctx)
	discovered := make(chan struct{}, 1)
	c.nats, err = nats.Connect(b.URL, append(options,
		nats.Name("drover "+b.Name), nats.NoReconnect(), nats.CustomInboxPrefix(inboxOf(b.Name)),
		nats.Timeout(dialTimeout), nats.PingInterval(serverPingInterval), nats.FlusherTimeout(silenceLimit),
		nats.ClosedHandler(func(closed *nats.Conn) { c.end(cmp.Or(closed.LastError(), nats.ErrConnectionClosed)) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { c.complain(err) }),
		nats.DiscoveredServersHandler(func(*nats.Conn) {
			select {
			case discovered <- struct{}{}:
			default: // a check is due already
			}
		}),
	)...)
	if err != nil {
		c.end(err)
		return nil, err
	}
	// A node without credentials is itself a stranger, and takes no work.
	if b.HasCredentials() {
		err = c.checkServers()
		go c.watchServers(c.life, discovered)
	}
	if err == nil {
		err = c.listen()
	}
	if err != nil {
		c.end(err)
		c.nats.Close()
		return nil, err
	}
	return c, nil
}

func (b *natsBus) credentials() (options []nats.Option, err error) {
	var secret []byte
	switch {
	case b.CredsFile != "":
		options = append(options, nats.UserCredentials(b.CredsFile))
	case b.NKeyFile != "":
		var option nats.Option
		option, err = nats.NkeyOptionFromSeed(b.NKeyFile)
		options = append(options, option)
	case b.TokenFile != "":
		secret, err = config.ReadSecret(b.TokenFile)
		options = append(options, nats.Token(string(secret)))
	case b.User != "":
		secret, err = config.ReadSecret(b.PasswordFile)
		options = append(options, nats.UserInfo(b.User, string(secret)))
	}
	if b.CAFile != "" {
		options = append(options, nats.RootCAs(b.CAFile))
	}
	if b.CertFile != "" {
		options = append(options, nats.ClientCert(b.CertFile, b.KeyFile))
	}
	return options, err
}

func (c *natsConn) listen() (err error) {
	b := c.bus
	if c.js, err = jetstream.New(c.nats); err != nil {
		return err
	}
	for subject, handle := range map[string]nats.MsgHandler{
		linkSubject(Address{b.Name, b.Epoch}, "*"): c.receive,
		inboxOf(b.Name) + ".absent.>":              c.noteAbsence,
		newsPrefix + "*": func(m *nats.Msg) {
			if from, ok := strings.CutPrefix(m.Subject, newsPrefix); ok {
				b.News(from, m.Data)
			}
		},
	} {
		if _, err := c.nats.Subscribe(subject, handle); err != nil {
			return err
		}
	}
	// A subscription that is not permitted has been refused by the time of the flush.
	return cmp.Or(c.nats.FlushTimeout(silenceLimit), c.nats.LastError())
}

// complain logs an error from the server. It remembers a denied permission, which the sender only sees as silence.
func (c *natsConn) complain(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.denial == nil || c.denial.Error() != err.Error() {
		c.bus.Log.Warn("NATS reports an error", "error", err)
	}
	if errors.Is(err, nats.ErrPermissionViolation) {
		c.denial = err
	}
}

// explain returns the server's denial of a subject if there was one, and otherwise the error for the silence.
func (c *natsConn) explain(silence error, subject string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.denial != nil && strings.Contains(c.denial.Error(), subject) {
		return c.denial
	}
	return silence
}

const newsPrefix = "drover.news."

func inboxOf(node string) string { return "drover.inbox." + node }

func (c *natsConn) Broadcast(news []byte) error { return c.nats.Publish(newsPrefix+c.bus.Name, news) }

// isToken reports whether a text that another node has chosen can be one token of a subject.
func isToken(text string) bool { return config.IsNodeName(text) }
