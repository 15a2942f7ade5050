package hosting

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/config"
	"github.com/drover/drover/internal/sessionkey"
	"github.com/drover/drover/internal/store"
	"github.com/drover/drover/internal/wire"
)

// maxLineage is above the deepest tree that can be configured.
const maxLineage = 32

// lineage returns a session and those above it, up to the first that is no sub-agent.
func lineage(q store.Querier, key sessionkey.Key) ([]sessionkey.Key, error) {
	line := []sessionkey.Key{key}
	for len(line) < maxLineage {
		s, err := findSession(q, key)
		if s == nil || s.SpawnedBy == "" {
			return line, err
		}
		key = sessionkey.Key(s.SpawnedBy)
		line = append(line, key)
	}
	return line, nil
}

// Descends reports whether a session is a sub-agent of another, at any depth.
func (h *Host) Descends(key, ancestor sessionkey.Key) bool {
	line, _ := store.Read(h.Store, func(q store.Querier) ([]sessionkey.Key, error) { return lineage(q, key) }) // in doubt, it does not
	return slices.Contains(line, ancestor)
}

// hasSpawned reports whether a session is a sub-agent that this run started, at any depth. In doubt, it is not.
func (r *run) hasSpawned(key sessionkey.Key) bool {
	below, _ := store.Read(r.host.Store, func(q store.Querier) (bool, error) {
		runs, err := queryRecords(q, `seq = (SELECT min(seq) FROM runs WHERE session = ?)`, key)
		for range maxLineage {
			if len(runs) == 0 || runs[0].Child == nil {
				break
			} else if runs[0].Child.ParentRun == r.ID {
				return true, nil
			}
			runs, err = queryRecords(q, `id = ?`, runs[0].Child.ParentRun)
		}
		return false, err
	})
	return below
}

// MaySpawn reports whether a session is above the depth at which sub-agents may have none of their own.
func (h *Host) MaySpawn(key sessionkey.Key, settings config.Hosting) bool {
	if !key.IsDelegate() {
		return true
	}
	line, err := store.Read(h.Store, func(q store.Querier) ([]sessionkey.Key, error) { return lineage(q, key) })
	return err == nil && depth(line) < settings.MaxSpawnDepth
}

func depth(line []sessionkey.Key) int {
	if line[len(line)-1].IsSubagent() { // its requester is unknown
		return len(line)
	}
	return len(line) - 1
}

// admitChild places a new sub-agent in its tree, or refuses it as wire.Denied.
func (h *Host) admitChild(tx *store.Tx, file *config.Config, child Child) (*Child, error) {
	limits := file.For(child.Requester.Agent(), nil).Hosting
	line, err := lineage(tx, child.Requester)
	if err != nil {
		return nil, err
	}
	child.Root = line[len(line)-1]
	closed := false
	if parent := h.activeRun(child.Requester); parent != nil {
		stored, err := findRecord(tx, parent.ID)
		if err != nil {
			return nil, err
		}
		child.ParentRun, closed = parent.ID, stored == nil || stored.stop != nil || stored.Result.EndedAt != 0
	}
	live, cost, err := measureTree(tx, child.Root)
	switch {
	case err != nil:
		return nil, err
	case closed:
		return nil, wire.Refuse(wire.Denied, "this run is being stopped, so it may start no sub-agent")
	case depth(line) >= limits.MaxSpawnDepth:
		return nil, wire.Refuse(wire.Denied, "a sub-agent at this depth may not start another (agents.defaults.subagents.maxSpawnDepth is %d)", limits.MaxSpawnDepth)
	case live >= limits.MaxChildren:
		return nil, wire.Refuse(wire.Denied, "%d sub-agents are live (agents.defaults.subagents.maxChildren); wait for one or cancel it", live)
	case limits.MaxCostUSD > 0 && cost >= limits.MaxCostUSD:
		return nil, wire.Refuse(wire.Denied, "%s", overBudget(cost, limits))
	}
	return &child, nil
}

// measureTree counts a tree's live runs, and adds up the cost of those that are not yet archived.
func measureTree(q store.Querier, root sessionkey.Key) (live int, cost float64, err error) {
	err = q.QueryRow(`SELECT count(*) FILTER (WHERE ended_at IS NULL), total(cost_usd) FROM runs WHERE root = ? AND (ended_at IS NULL OR ended_at > ?)`,
		root, time.Now().Add(-archiveAfter).UnixMilli()).Scan(&live, &cost)
	return live, cost, err
}

func overBudget(cost float64, limits config.Hosting) string {
	return fmt.Sprintf("this session's sub-agents have cost $%.4f, and agents.defaults.subagents.maxCostUsd is %v", cost, limits.MaxCostUSD)
}

// enforceBudget stops the run's tree if it has passed its cost. A runtime reports cost at the end of a turn.
func (r *run) enforceBudget() {
	_, settings, _ := r.place.settings() // the last good limit still holds
	if r.Child == nil || settings.Hosting.MaxCostUSD == 0 {
		return
	}
	cost, _ := store.Read(r.host.Store, func(q store.Querier) (float64, error) {
		_, cost, err := measureTree(q, r.Child.Root)
		return cost, err
	})
	if cost <= settings.Hosting.MaxCostUSD {
		return
	}
	for _, other := range r.host.matching(func(other RunInfo) bool { return other.Child != nil && other.Child.Root == r.Child.Root }) {
		r.host.signal(other, Stop{Status: drover.TaskCancelled, Reason: overBudget(cost, settings.Hosting)})
	}
}

// awaitWork holds a sub-agent that has answered until its background work has
// ended. If there is news of that, it makes it the next prompt and reports more.
func (r *run) awaitWork(ctx context.Context) (more bool, err error) {
	h := r.host
	r.releaseHolds()
	for merged := false; ; {
		changed, released := h.Events.Grew(), h.Inbox.Changed()
		// A task ends in the transaction that posts its notice, so in this order neither is missed.
		deferred, deferredErr := h.Approvals.Defers(r.Session)
		outstanding, err := r.hasOutstandingWork(ctx)
		notices, peekErr := h.Inbox.Peek(string(r.Session))
		stopped, stoppedErr := r.stoppedCommands()
		// A run that is being stopped may have lost its work to the last daemon, which is no success.
		if err := cmp.Or(ctx.Err(), deferredErr, err, peekErr, stoppedErr); err != nil {
			return false, err
		}
		waiting := len(notices)+len(stopped) > 0
		if !deferred && !outstanding && !waiting {
			return false, nil
		}
		if r.unsaved != nil {
			r.save(func(tx *store.Tx) error { return r.markRunning(tx, "Waiting for its background work") })
			r.enforceBudget()
		}
		var merge, again <-chan time.Time
		if deferred && !waiting { // the end of that is no event
			again = time.After(retryPause)
		}
		if waiting && !merged {
			merge, changed, released = time.After(mergeWindow), nil, nil
		} else if waiting {
			if r.takeNotices(ctx, stopped) {
				return r.record.Turns < maxTurns, r.tooManyTurns()
			}
			merge = time.After(retryPause)
		}
		select {
		case <-merge:
			merged = true
		case <-again:
		case <-changed:
		case <-released:
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

// maxTurns bounds a sub-agent whose every wake starts more work.
const maxTurns = 100

func (r *run) tooManyTurns() error {
	if r.record.Turns < maxTurns {
		return nil
	}
	return fmt.Errorf("it was woken %d times, and each time started more work", maxTurns-1)
}

// hasOutstandingWork reports whether a sub-agent or a command of the session runs, other than a service.
func (r *run) hasOutstandingWork(ctx context.Context) (bool, error) {
	h := r.host
	h.Ledger.CatchUp(ctx, "")
	tasks, err := store.Read(h.Store, func(q store.Querier) ([]drover.Task, error) {
		return store.Bodies[drover.Task](q, `SELECT body FROM tasks WHERE owner = ? AND ended_at IS NULL`, r.Session)
	})
	return slices.ContainsFunc(tasks, func(task drover.Task) bool {
		j := h.Jobs.Find(task.SourceID)
		return task.Runtime == "subagent" || task.Kind == "exec" && (j != nil && j.HasEnded() || !h.isService(task))
	}), err
}

// stoppedCommands tells of those that somebody else has stopped since the agent last spoke. They have no notices of their own.
func (r *run) stoppedCommands() (news []drover.Notice, err error) {
	tasks, err := store.Read(r.host.Store, func(q store.Querier) ([]drover.Task, error) {
		return store.Bodies[drover.Task](q, `SELECT body FROM tasks WHERE owner = ? AND body ->> 'status' = ? AND body ->> 'taskKind' = 'exec'
			AND body ->> 'endedAt' > (SELECT body ->> 'createdAt' FROM messages WHERE run_id = ? ORDER BY id DESC LIMIT 1)`, r.Session, drover.TaskCancelled, r.ID)
	})
	for _, task := range tasks {
		if !r.host.isService(task) {
			news = append(news, drover.Notice{Text: "Session " + task.SourceID + " was stopped by somebody else before it had finished."})
		}
	}
	return news, err
}

func (r *run) takeNotices(ctx context.Context, also []drover.Notice) bool {
	notices, release, _ := r.host.Inbox.Take(ctx, string(r.Session), wakeChars, anyClient) // with an error there are none, and it is tried again
	if len(notices)+len(also) == 0 {
		return false
	}
	r.releaseHolds = sync.OnceFunc(release)
	r.record.Phase, r.record.Prompt, r.record.Notices = due, wakePrompt(append(also, notices...), true), withoutText(notices)
	r.save(func(*store.Tx) error { return nil })
	return true
}
