// Package fleet runs commands and sub-agents on other machines, over NATS.
//
// A requester stores each piece of work as a remote job, and binds it to one worker
// before that can hear of it. The worker stores a guest job before it starts anything.
// So every message may be lost or repeated: the requester only ever asks how an
// remoteJob stands, and the stream of endings spares it the asking.
//
// Everything else is a call of the worker's own table of operations.
package fleet

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/agent/hosting"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/approvals"
	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/config"
	"github.com/drover/drover/internal/fleet/bus"
	"github.com/drover/drover/internal/ledger"
	"github.com/drover/drover/internal/ledger/store"
)

const (
	// The pause before something is tried again doubles within these bounds.
	minRetry, maxRetry = 100 * time.Millisecond, 5 * time.Second
	pruneInterval      = 10 * time.Minute
)

// Options are what a Fleet works with.
type Options struct {
	Store  *store.Store
	Ledger *ledger.Ledger
	Jobs   *job.Manager
	Guard  *approvals.Guard
	Host   *hosting.Host
	Config *config.File
	Gate   api.Gate
	Log    *slog.Logger
}

// Fleet is this node's part in a fleet, if it has one.
type Fleet struct {
	Options
	membership config.Membership
	failure    error           // why it has not joined though it should
	life       context.Context //nolint:containedctx // the daemon's
	table      *api.Table
	bus        *bus.Bus // nil without a fleet
	trouble    atomic.Pointer[error]
	entered    chan struct{} // closed after the first attempt to register
	enterOnce  sync.Once

	directory  directory
	remoteJobs remoteJobs
	guestJobs  guestJobs
	queues     queues
}

// Open reads what the last daemon left. Nothing connects until Start, and never without a fleet in the configuration.
func Open(life context.Context, options Options) *Fleet {
	f := &Fleet{Options: options, life: life, entered: make(chan struct{})}
	file, err := f.Config.Load()
	if err != nil { // the file may have a fleet, whose work goes on
		f.failure = f.loadRemoteJobs()
		return f
	} else if file.Fleet().URL == "" {
		return f
	}
	f.membership = file.Fleet().Membership
	epoch, err := f.epoch()
	if err == nil {
		err = errors.Join(f.loadRemoteJobs(), f.loadGuestJobs())
	}
	if err != nil {
		f.failure = fmt.Errorf("cannot join the fleet: %w; mend that and run `drover restart`", err)
		return f
	}
	member := f.membership
	for _, path := range []*string{&member.CredsFile, &member.NKeyFile, &member.TokenFile, &member.PasswordFile, &member.CAFile, &member.CertFile, &member.KeyFile} {
		*path = f.resolve(*path)
	}
	f.bus = bus.New(bus.Options{
		Membership: member, Epoch: epoch, Log: f.Log,
		IsWorker: f.isWorker, Serve: f.serve, News: f.hear, Joined: f.joined,
	})
	f.Ledger.SetWorker(ledger.Elsewhere, taskWorker{f})
	f.Ledger.OnAck(f.acknowledged)
	return f
}

// Start adds node.list to a table that has all its other operations, routes those, and connects.
func (f *Fleet) Start(table *api.Table) {
	table.Add(api.Unary(wire.ListNodes, "List the machines of the fleet.", f.listNodes))
	if f.bus == nil {
		table.Hide("node")
		return
	}
	f.table = table
	f.route()
	f.resumeRemoteJobs()
	f.resumeGuestJobs()
	go f.bus.Run(f.life)
	go func() {
		for ok := true; ok; ok = pause(f.life, pruneInterval) {
			if err := errors.Join(f.pruneRemoteJobs(), f.pruneGuestJobs()); err != nil {
				f.Log.Warn("cannot prune the fleet's records", "error", err)
			}
		}
	}()
}

func (f *Fleet) epoch() (epoch string, err error) {
	err = f.Store.Write(func(tx *store.Tx) error {
		const length = 12
		_, err := tx.Exec(`INSERT INTO fleet_epoch SELECT ? WHERE NOT EXISTS (SELECT 1 FROM fleet_epoch)`, strings.ToLower(rand.Text()[:length]))
		return errors.Join(err, tx.QueryRow(`SELECT epoch FROM fleet_epoch`).Scan(&epoch))
	})
	return epoch, err
}

func (f *Fleet) resolve(path string) string {
	if path == "" {
		return ""
	}
	return f.Config.Resolve(path, os.Getenv("HOME"))
}

// settings are those of now. While the file is broken, nothing starts under them.
func (f *Fleet) settings() config.Fleet {
	file, _ := f.Config.Load()
	settings := file.Fleet()
	// serve applies at once, but only a connection with credentials has been checked for strangers.
	settings.Serve = settings.Serve && f.membership.HasCredentials()
	return settings
}

// isWorker reports whether the configuration asks this node to take work, whether or not it may.
func (f *Fleet) isWorker() bool {
	file, _ := f.Config.Load()
	return file.Fleet().Serve
}

// Warnings says what keeps this node from its fleet.
func (f *Fleet) Warnings() []string {
	err := f.failure
	if file, fileErr := f.Config.Load(); err == nil && fileErr == nil && file.Fleet().Membership != f.membership {
		err = errors.New("fleet in config.json5 is not what this daemon started with; `drover restart` applies it")
	} else if f.bus != nil && f.isWorker() && !f.membership.HasCredentials() {
		err = bus.ErrNoCredentials
	} else if f.bus != nil {
		err = f.bus.Failure()
	}
	if trouble := f.trouble.Load(); err == nil && trouble != nil {
		err = *trouble
	}
	if err == nil {
		return nil
	}
	return []string{err.Error()}
}

// conn refuses at once if there is no connection.
func (f *Fleet) conn(ctx context.Context) (*bus.Conn, error) {
	if f.failure != nil {
		return nil, wire.Refuse(wire.Unreachable, "%v", f.failure)
	} else if f.bus == nil {
		return nil, wire.NoFleet()
	}
	conn, err := f.bus.Conn(ctx)
	return conn, asUnreachable(err)
}

func asUnreachable(err error) error {
	if _, isRefusal := errors.AsType[*wire.Refusal](err); err == nil || isRefusal {
		return err
	}
	return wire.Refuse(wire.Unreachable, "%v", err)
}

// joined works for as long as a connection lasts.
func (f *Fleet) joined(conn *bus.Conn) {
	ctx := conn.Context()
	f.directory.forget("")
	f.pokeJobs("")
	retry(ctx, func() error { return f.noteTrouble(f.enter(conn)) })
	go f.beat(conn)
	for ok := true; ok; ok = pause(ctx, time.Second) {
		if err := conn.TakeEndings(ctx, f.takeReport); ctx.Err() == nil {
			f.Log.Debug("cannot read the stream of endings", "error", err)
		}
	}
}

func (f *Fleet) noteTrouble(err error) error {
	defer f.enterOnce.Do(func() { close(f.entered) })
	if err == nil {
		f.trouble.Store(nil)
	} else if f.trouble.Swap(&err) == nil {
		f.Log.Warn("this node is not listed in the fleet", "error", err)
	}
	return err
}

func (f *Fleet) tell(conn *bus.Conn, n news) error { return conn.Broadcast([]byte(store.Encoded(n))) }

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

// serve answers a link that another node has opened. That node finds out for itself if this fails.
func (f *Fleet) serve(link *bus.Link) {
	var (
		r      request
		answer reply
		err    error
	)
	switch err = link.Receive(&r); {
	case err != nil:
	case r.Call != nil:
		f.answerCall(link, *r.Call)
		return
	case r.Inquiry != nil:
		answer.Status, err = f.answerInquiry(link.Context(), link.Peer.Node, *r.Inquiry)
	case r.Claim != "":
		answer.Granted, err = f.answerClaim(link.Peer, r.Claim)
	default:
		answer.Node = new(f.describe())
	}
	if err != nil {
		answer = reply{Refusal: wire.RefusalOf(err)}
	}
	_ = link.Send(answer)
}

// open sends a request on a new link, which the caller closes. It also closes when ctx ends, until release is called.
func (f *Fleet) open(ctx context.Context, to bus.Address, r request) (link *bus.Link, release func() bool, err error) {
	conn, err := f.bus.Conn(ctx)
	if err != nil {
		return nil, nil, bus.Undelivered(err)
	}
	if link, err = conn.Open(to); err != nil {
		return nil, nil, err
	}
	release = context.AfterFunc(ctx, link.Close)
	if err := link.Send(r); err != nil {
		release()
		link.Close()
		return nil, nil, err
	}
	return link, release, nil
}

// ask is for a request that has one reply.
func (f *Fleet) ask(ctx context.Context, to bus.Address, r request) (answer reply, err error) {
	link, release, err := f.open(ctx, to, r)
	if err != nil {
		return answer, err
	}
	defer link.Close()
	defer release()
	if err = link.Receive(&answer); err == nil && answer.Refusal != nil {
		err = answer.Refusal
	}
	return answer, err
}

// pause reports whether ctx has outlasted it.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}

// retry reports whether an attempt has succeeded before ctx ended.
func retry(ctx context.Context, attempt func() error) bool {
	for length := minRetry; attempt() != nil; length = min(2*length, maxRetry) {
		if !pause(ctx, length) {
			return false
		}
	}
	return true
}

func now() drover.Instant { return drover.Instant(time.Now().UnixMilli()) }
