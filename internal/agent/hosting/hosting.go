// Package hosting runs the turns of agents' sessions.
//
// A run is the work on one message, and is a task. It is one turn, or for a
// sub-agent as many as it takes to see its background work end. Each live run
// is one goroutine, which alone writes its record; those of a session take turns
// in the order of their arrival. Every step is stored with the place that it
// reached in the agent's output, so the next daemon goes on from there.
package hosting

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/agent"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/approvals"
	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/config"
	"github.com/drover/drover/internal/ledger"
	"github.com/drover/drover/internal/ledger/store"
	"github.com/drover/drover/internal/sys/broadcast"
)

// retryPause is the time between attempts to store what the disk refused.
const retryPause = 500 * time.Millisecond

// Options are what a Host works with.
type Options struct {
	Store     *store.Store
	Ledger    *ledger.Ledger
	Approvals *approvals.Desk
	Jobs      *job.Manager
	Config    *config.File
	Gate      api.Gate
	Log       *slog.Logger
	// Runtimes are by kind.
	Runtimes map[string]agent.Runtime
	// Tools gives the command line of drover's MCP server for this home.
	Tools func() []string
	// Deliver, if set, queues the post of an ending to the webhook, in the
	// transaction that ends its task. A run that is not announced has no notice.
	Deliver func(tx *store.Tx, task drover.Task, run drover.Run, notice *drover.Notice) error
}

// Host holds the hosted sessions of one home.
type Host struct {
	Options
	elsewhere Elsewhere
	lanes     lanes
	freed     broadcast.Signal // a session has become idle

	mu       sync.Mutex
	enlisted int
	loaded   bool
	closed   bool // no more wakes
	sessions map[sessionkey.Key]*session
	runs     map[string]*run // those that have not ended
}

// New returns a host that runs nothing until Start.
func New(options Options) *Host {
	h := &Host{Options: options, sessions: map[sessionkey.Key]*session{}, runs: map[string]*run{}}
	h.lanes.size = func(lane string) int {
		settings, _ := h.Config.Load() // with an error the run fails as it starts
		return settings.LaneSize(lane)
	}
	h.Ledger.SetWorker(ledger.KindAgent, worker{h})
	return h
}

// Start takes over the runs and agents of the last daemon, and wakes sessions until ctx ends.
func (h *Host) Start(ctx context.Context, elsewhere Elsewhere) {
	h.elsewhere = elsewhere
	err := h.adopt()
	go func() {
		for ; err != nil && ctx.Err() == nil; err = h.adopt() {
			time.Sleep(retryPause)
		}
		h.wakeSessions(ctx)
	}()
}

func (h *Host) adopt() error {
	type holder struct{ session, job string }
	var (
		records []record
		holders []holder
	)
	_, err := store.Read(h.Store, func(q store.Querier) (_ wire.None, err error) {
		if records, err = liveRecords(q); err == nil {
			holders, err = store.All(q, func(s *holder) []any { return []any{&s.session, &s.job} }, `SELECT key, job FROM sessions WHERE job != ''`)
		}
		return wire.None{}, err
	})
	if err != nil {
		return err
	}
	named := map[string]bool{}
	for _, s := range holders {
		named[s.job] = true
	}
	var idle []sessionkey.Key
	for _, j := range h.Jobs.Agents() {
		if named[j.ID] {
			idle = append(idle, sessionkey.Key(j.Session))
		} else { // it was started but never prompted, or was being stopped
			go agent.Attach(j, 0).Stop(context.Background()) //nolint:errcheck // a later daemon tries again
		}
	}
	// Turns that are running get their seats back before any other asks for one.
	for _, running := range []bool{true, false} {
		for _, stored := range records {
			if (stored.Phase == inTurn) == running {
				h.enlist(stored, nil)
			}
		}
	}
	for _, key := range idle {
		h.queueUp(key, func(s *session) {
			if err := s.openIdle(); err != nil {
				h.Log.Warn("cannot take over an idle agent", "session", key, "error", err)
			}
		})
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.loaded = true
	return nil
}

// Live counts the runs that have not ended.
func (h *Host) Live() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.runs)
}

// persist writes until the disk takes it. Meanwhile the agent waits, and nothing is lost.
func (h *Host) persist(f func(*store.Tx) error) {
	for attempt := 0; ; attempt++ {
		err := h.Store.Write(f)
		if err == nil {
			return
		}
		if attempt == 0 {
			h.Log.Warn("a run waits until the ledger can be written", "error", err)
		}
		time.Sleep(retryPause)
	}
}

// Prune deletes the runs whose tasks are pruned, and sessions that were archived as long ago.
func (h *Host) Prune(now time.Time) error {
	before := now.Add(-ledger.Retention).UnixMilli()
	return h.Store.Write(func(tx *store.Tx) error {
		keys, err := store.All(tx, func(key *sessionkey.Key) []any { return []any{key} }, `SELECT key FROM sessions WHERE archive_at < ?`, before)
		for _, key := range keys {
			err = cmp.Or(err, h.erase(tx, key))
		}
		_, runsErr := tx.Exec(`DELETE FROM runs WHERE ended_at < ?`, before)
		return cmp.Or(err, runsErr)
	})
}

// worker is the Host as the ledger sees it.
type worker struct{ host *Host }

// CatchUp has nothing to wait for: a run writes the ledger before anybody learns of a change.
func (worker) CatchUp(context.Context, string) {}

func (w worker) Cancel(ctx context.Context, task drover.Task) error {
	_, err := w.host.Stop(ctx, Cancelled, func(r RunInfo) bool { return r.ID == task.RunID })
	return err
}

func (w worker) Stale(task drover.Task) string {
	const longQueue = 10 * time.Minute
	switch {
	case w.host.live(task.RunID) == nil:
		return "its run is unknown"
	case task.Status == drover.TaskQueued && time.Since(task.CreatedAt.Time()) > longQueue:
		return "it has long been queued behind other runs"
	}
	return ""
}

func (h *Host) live(id string) *run {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.runs[id]
}

func now() drover.Instant { return drover.Instant(time.Now().UnixMilli()) }
