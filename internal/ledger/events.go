package ledger

import (
	"context"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/ledger/store"
)

const (
	// keptEvents is how far a reader may fall behind.
	keptEvents = 20_000
	// trimEvery is the number of events between two deletions of older ones.
	trimEvery = 256
	pageSize  = 256
)

// AppendEvent records an event, for those who may see the work of a session.
func (l *Ledger) AppendEvent(tx *store.Tx, session string, event drover.Event) error {
	var id int64
	row := tx.QueryRow(`INSERT INTO events (session, body) VALUES (?, ?) RETURNING id`, session, store.Encoded(event))
	if err := row.Scan(&id); err != nil {
		return err
	}
	tx.OnCommit(l.grew.Broadcast)
	if id%trimEvery != 0 {
		return nil
	}
	_, err := tx.Exec(`DELETE FROM events WHERE id <= ?`, id-keptEvents)
	return err
}

// ReplaceApproval puts another text of an approval into the event that asked for it.
func (l *Ledger) ReplaceApproval(tx *store.Tx, approval drover.Approval) error {
	_, err := tx.Exec(`
		UPDATE events SET body = json_set(body, '$.approval', json(?))
		WHERE session = ? AND body ->> '$.approval.id' = ?`,
		store.Encoded(approval), approval.SessionKey, approval.ID)
	return err
}

// ReplaceDescriptions puts another text in place of the descriptions of some
// runs' tasks. In the events of those tasks, it also replaces the texts of their notices.
func (l *Ledger) ReplaceDescriptions(tx *store.Tx, runIDs []string, text string) error {
	taskIDs, err := store.Column[string](tx, `
		UPDATE tasks SET body = json_set(body, '$.task', ?)
		WHERE run_id IN (SELECT value FROM json_each(?)) RETURNING id`,
		text, store.Encoded(runIDs))
	if err != nil {
		return err
	}
	_, err = tx.Exec(`
		UPDATE events SET body = json_replace(body, '$.task.task', ?1, '$.notice.text', ?1)
		WHERE coalesce(body ->> '$.task.taskId', body ->> '$.notice.taskId') IN (SELECT value FROM json_each(?2))`,
		text, store.Encoded(taskIDs))
	return err
}

type eventRow struct {
	id      int64
	session string
	event   drover.Event
}

func (l *Ledger) watch(ctx context.Context, call *api.Call, in wire.Events, send func(drover.Event) error) error {
	newest, err := store.Read(l.store, func(q store.Querier) (id int64, err error) {
		err = q.QueryRow(`SELECT seq FROM sqlite_sequence WHERE name = 'events'`).Scan(&id)
		return id, err
	})
	if err != nil {
		return err
	}
	after := in.After
	if after <= 0 || after > newest {
		after = newest
	}
	if err := send(drover.Event{ID: after, Type: drover.EventOpen}); err != nil {
		return err
	}
	if in.After > newest { // the reader's id is from another database
		if err := send(drover.Event{ID: after, Type: drover.EventGap}); err != nil {
			return err
		}
	}
	for {
		grew := l.grew.Wait()
		last, err := l.sendPage(call, after, send)
		if err != nil {
			return err
		}
		if last != after {
			after = last
			continue
		}
		select {
		case <-grew:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// sendPage returns the id of the last event that it has dealt with.
// Ids are consecutive, so a missing one means that the reader has fallen too far behind.
func (l *Ledger) sendPage(call *api.Call, after int64, send func(drover.Event) error) (int64, error) {
	rows, err := store.Read(l.store, func(q store.Querier) ([]eventRow, error) {
		return store.All(q, func(r *eventRow) []any { return []any{&r.id, &r.session, store.Decoded(&r.event)} },
			`SELECT id, session, body FROM events WHERE id > ? ORDER BY id LIMIT ?`, after, pageSize)
	})
	if err != nil {
		return after, err
	}
	for _, r := range rows {
		if r.id != after+1 {
			if err := send(drover.Event{ID: r.id - 1, Type: drover.EventGap}); err != nil {
				return after, err
			}
		}
		after = r.id
		if !call.Sees(r.session) {
			continue
		}
		r.event.ID = r.id
		if err := send(r.event); err != nil {
			return after, err
		}
	}
	return after, nil
}
