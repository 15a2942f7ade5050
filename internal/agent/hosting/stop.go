package hosting

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/ledger/store"
)

// stopTimeout covers an agent, its children and their commands that each need SIGKILL.
const stopTimeout = 4 * job.KillTimeout

// Stop is a wish to end a run.
type Stop struct { //nolint:errname // it is stored, and is an error only as a context's cause
	Status drover.TaskStatus `json:"status"`
	Reason string            `json:"reason"`
	// Orphaned says that its requester is being deleted, so nobody is told.
	Orphaned bool `json:"orphaned,omitempty"`
}

func (s Stop) Error() string { return s.Reason }

// Cancelled is the stop that a person or a requester asks for.
var Cancelled = Stop{Status: drover.TaskCancelled, Reason: "Cancelled by operator"} //nolint:errname // see Stop

// signal stores the wish, which closes the run's tree to new children, and tells the run. The first wish stands.
func (h *Host) signal(r *run, stop Stop) {
	err := h.Store.Write(func(tx *store.Tx) error {
		_, err := tx.Exec(`UPDATE runs SET stop = ? WHERE id = ? AND stop IS NULL`, store.Encoded(stop), r.ID)
		return err
	})
	if err != nil {
		h.Log.Warn("cannot store the wish to stop a run; a restart would let it go on", "run", r.ID, "error", err)
	}
	r.cancel(stop)
}

func (h *Host) matching(matches func(RunInfo) bool) (runs []*run) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range h.runs {
		if matches(r.RunInfo) {
			runs = append(runs, r)
		}
	}
	return runs
}

// Stop ends the live runs that match, with their sub-agents and those's commands, and returns their ids once they have.
func (h *Host) Stop(ctx context.Context, stop Stop, matches func(RunInfo) bool) (ids []string, err error) {
	runs := h.matching(matches)
	// The newest go first, or each would start as the one before it ends.
	slices.SortFunc(runs, func(a, b *run) int { return cmp.Compare(b.serial, a.serial) })
	for _, r := range runs {
		h.signal(r, stop)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, stopTimeout, errors.New("it has been told to stop, but has not ended yet"))
	defer cancel()
	for _, r := range runs {
		select {
		case <-r.ended:
			if r.record.Result.Status != drover.RunOK { // else it was quicker
				ids = append(ids, r.ID)
			}
		case <-ctx.Done():
			return ids, context.Cause(ctx)
		}
	}
	return ids, nil
}

// of matches a session's own runs, and those of its sub-agents.
func of(key sessionkey.Key) func(RunInfo) bool {
	return func(r RunInfo) bool { return r.Session == key || r.Child != nil && r.Child.Requester == key }
}

// StopAll cancels every run, and stops every agent.
func (h *Host) StopAll(ctx context.Context) error {
	h.mu.Lock()
	h.closed = true
	h.mu.Unlock()
	_, err := h.Stop(ctx, Cancelled, func(RunInfo) bool { return true })
	return err
}

// killCommands also ends those that wait for a person.
func (h *Host) killCommands(key sessionkey.Key) {
	h.persist(func(tx *store.Tx) error { return h.Approvals.WithdrawAll(tx, key) })
	h.Approvals.AwaitDeferred(key)
	var kills sync.WaitGroup
	kills.Go(func() { h.cancelElsewhere(func(owner sessionkey.Key) bool { return owner == key }) })
	for _, j := range h.Jobs.List() {
		if j.Session == string(key) && !j.Snapshot().Done() {
			kills.Go(func() {
				if err := j.Kill(context.Background()); err != nil {
					h.Log.Warn("cannot stop a session's command", "session", key, "id", j.ID, "error", err)
				}
			})
		}
	}
	kills.Wait()
	h.Ledger.CatchUp(context.Background(), "")
}

// killServices stops what the finished sub-agents that match have left running.
func (h *Host) killServices(matches func(sessionkey.Key) bool) {
	owners := map[sessionkey.Key]bool{}
	for _, j := range h.Jobs.List() {
		if key := sessionkey.Key(j.Session); key.IsSubagent() && !j.Snapshot().Done() {
			owners[key] = true
		}
	}
	var kills sync.WaitGroup
	kills.Go(func() {
		h.cancelElsewhere(func(key sessionkey.Key) bool { return key.IsSubagent() && !h.isBusy(key) && matches(key) })
	})
	for key := range owners {
		if !h.isBusy(key) && matches(key) {
			kills.Go(func() { h.killCommands(key) })
		}
	}
	kills.Wait()
}

// Delete stops a session's work, and deletes its transcript. It reports whether there was such a session.
func (h *Host) Delete(ctx context.Context, key sessionkey.Key) (existed bool, err error) {
	if stored, err := store.Read(h.Store, func(q store.Querier) (*sessionRecord, error) { return findSession(q, key) }); stored == nil && len(h.matching(of(key))) == 0 {
		return false, err
	}
	deleted := Stop{Status: drover.TaskCancelled, Reason: "its session was deleted"}
	orphaned := Stop{Status: drover.TaskCancelled, Reason: "its requester's session was deleted", Orphaned: true}
	for _, r := range h.matching(func(r RunInfo) bool { return r.Child != nil && r.Child.Requester == key }) {
		h.signal(r, orphaned)
	}
	outcome := make(chan error, 1)
	// It takes its place first, so that no wake can slip in between.
	h.queueUp(key, func(s *session) {
		s.cool()
		_, err := h.Stop(context.Background(), orphaned, func(r RunInfo) bool { return r.Session != key && of(key)(r) })
		h.killCommands(key)
		h.killServices(func(below sessionkey.Key) bool { return h.Descends(below, key) })
		err = errors.Join(err, h.Store.Write(func(tx *store.Tx) error {
			return errors.Join(h.eraseQuotes(tx, key), h.erase(tx, key))
		}))
		h.Store.Scrub()
		outcome <- err
	})
	if _, err := h.Stop(ctx, deleted, func(r RunInfo) bool { return r.Session == key }); err != nil {
		return true, err
	}
	select {
	case err = <-outcome:
	case <-time.After(stopTimeout):
		err = errors.New("its work has been told to stop, but has not ended yet")
	}
	return true, err
}

// eraseQuotes takes a session's words out of what outlasts it: its runs, their tasks, and the events of those.
// An announcement that its requester has not read yet stays.
func (h *Host) eraseQuotes(tx *store.Tx, key sessionkey.Key) error {
	const deleted = "(deleted with its session)"
	_, err := tx.Exec(`UPDATE runs SET body = json_remove(body, '$.result.reply') WHERE session = ?`, key)
	if err != nil {
		return err
	}
	taskIDs, err := store.All(tx, func(id *string) []any { return []any{id} }, `
		UPDATE tasks SET body = json_set(body, '$.task', ?) WHERE run_id IN (SELECT id FROM runs WHERE session = ?)
		RETURNING id`, deleted, key)
	if err != nil {
		return err
	}
	return h.Ledger.ReplaceTexts(tx, taskIDs, deleted)
}

// erase deletes a session, its transcript and its notices.
func (h *Host) erase(tx *store.Tx, key sessionkey.Key) error {
	tx.DeletesPrivateText()
	_, err := tx.Exec(`DELETE FROM messages WHERE session = ?1; DELETE FROM sessions WHERE key = ?1`, key)
	tx.OnCommit(func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if s := h.sessions[key]; s != nil {
			s.env = nil
		}
	})
	return errors.Join(err, h.Ledger.Orphan(tx, string(key)))
}
