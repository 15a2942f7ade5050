package hosting

import (
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/ledger"
	"github.com/drover/drover/internal/sessionkey"
	"github.com/drover/drover/internal/store"
	"github.com/drover/drover/internal/wire"
)

// Session returns a hosted session, or refuses as wire.NotFound.
func (h *Host) Session(key sessionkey.Key) (drover.Session, error) {
	s, err := h.readSession(key)
	if err != nil {
		return drover.Session{}, err
	}
	return s.Session, nil
}

// Task returns the task of a run, by either's id, or nil.
func (h *Host) Task(id string) (*drover.Task, error) {
	task, err := store.Read(h.Store, func(q store.Querier) (*drover.Task, error) { return ledger.Find(q, id) })
	if task == nil || task.Kind != TaskKind {
		return nil, err
	}
	return task, nil
}

// Children returns the tasks of a session's sub-agents, oldest first, less those that are both archived and heard of.
func (h *Host) Children(key sessionkey.Key) ([]drover.Task, error) {
	const most = 20_000 // twice the largest tree
	return store.Read(h.Store, func(q store.Querier) ([]drover.Task, error) {
		return store.Bodies[drover.Task](q, `SELECT body FROM (
			SELECT body, seq FROM tasks WHERE owner = ?1 AND runtime = 'subagent'
			AND (ended_at IS NULL OR ended_at > ?2 OR id IN (SELECT task_id FROM notices WHERE session = ?1))
			ORDER BY seq DESC LIMIT ?3) ORDER BY seq`, key, time.Now().Add(-archiveAfter).UnixMilli(), most)
	})
}

// Relay returns the task, if any, in whose course a session gives another a message.
// It refuses as wire.Denied if sessions have passed messages on too often in a row.
func (h *Host) Relay(sender sessionkey.Key) (taskID string, err error) {
	r := h.activeRun(sender)
	if r == nil {
		return "", nil
	}
	taskID = ledger.TaskID(r.ID)
	for id, hops := taskID, 0; hops < maxChain; hops++ {
		task, err := h.Task(id)
		if task == nil || task.ParentTaskID == "" {
			return taskID, err
		}
		id = task.ParentTaskID
	}
	return "", wire.Refuse(wire.Denied, "sessions have passed a message on %d times in a row; end on a plain answer instead", maxChain)
}
