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

// Address names one installation of a node. Epoch is new whenever the node has
// lost its records, so what is meant for one that knew better never reaches it.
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
	Serve func(*Link)
	// News takes what a node has told all others. It must not block.
	News func(from string, news []byte)
	// Joined is called once for each connection, and may work until that ends.
	Joined func(*Conn)
}

// Bus keeps one node connected.
type Bus struct {
	Options
	changed broadcast.Signal

	mu      sync.Mutex
	conn    *Conn
	failure error // both are nil until the first attempt is over
}

// New returns a bus that does nothing until Run.
func New(options Options) *Bus { return &Bus{Options: options} }

// Run connects, and does so again whenever the connection is lost, until ctx ends. The client's own
// reconnection is off: each connection begins afresh, and nothing that was meant for the last is sent on it.
func (b *Bus) Run(ctx context.Context) {
	for pause := minRedial; ctx.Err() == nil; pause = min(2*pause, maxRedial) {
		conn, err := b.connect(ctx)
		if err == nil {
			b.set(conn, nil)
			go b.Joined(conn)
			<-conn.life.Done()
			conn.nats.Close()
			err, pause = context.Cause(conn.life), minRedial
		}
		if ctx.Err() == nil {
			b.set(nil, fmt.Errorf("no connection to NATS at %s: %w", b.URL, err))
			time.Sleep(pause/2 + rand.N(pause/2))
		}
	}
}

func (b *Bus) set(conn *Conn, failure error) {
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

// Failure returns why there is no connection, once an attempt has failed.
func (b *Bus) Failure() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.failure
}

// Conn returns the connection, or why there is none. It waits only for the daemon's first attempt.
func (b *Bus) Conn(ctx context.Context) (*Conn, error) {
	for {
		changed := b.changed.Wait()
		b.mu.Lock()
		conn, failure := b.conn, b.failure
		b.mu.Unlock()
		if conn != nil || failure != nil {
			return conn, failure
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// Conn is one connection to a server.
type Conn struct {
	bus  *Bus
	nats *nats.Conn
	js   jetstream.JetStream
	life context.Context //nolint:containedctx // it is the connection's own
	end  context.CancelCauseFunc

	mu      sync.Mutex
	links   map[linkKey]*Link
	streams map[string]jetstream.Stream
	stalls  map[consumerKey]time.Time // since when each consumer has been unavailable
	denial  error                     // the last thing that the server would not permit
}

// Context ends with the connection.
func (c *Conn) Context() context.Context { return c.life }

func (b *Bus) connect(ctx context.Context) (*Conn, error) {
	if b.IsWorker() && !b.HasCredentials() {
		return nil, ErrNoCredentials
	}
	options, err := b.credentials()
	if err != nil {
		return nil, err
	}
	c := &Conn{bus: b, links: map[linkKey]*Link{}, streams: map[string]jetstream.Stream{}}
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

func (b *Bus) credentials() (options []nats.Option, err error) {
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

func (c *Conn) listen() (err error) {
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

// complain keeps a refusal, since all that its sender sees of it is silence.
func (c *Conn) complain(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.denial == nil || c.denial.Error() != err.Error() {
		c.bus.Log.Warn("NATS reports an error", "error", err)
	}
	if errors.Is(err, nats.ErrPermissionViolation) {
		c.denial = err
	}
}

// explain replaces the silence that followed a message to a subject, if the server has refused that.
func (c *Conn) explain(silence error, subject string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.denial != nil && strings.Contains(c.denial.Error(), subject) {
		return c.denial
	}
	return silence
}

const newsPrefix = "drover.news."

func inboxOf(node string) string { return "drover.inbox." + node }

// Broadcast tells every node that is connected now.
func (c *Conn) Broadcast(news []byte) error { return c.nats.Publish(newsPrefix+c.bus.Name, news) }

// isToken reports whether a text that another node has chosen can be one token of a subject.
func isToken(text string) bool { return config.IsNodeName(text) }
