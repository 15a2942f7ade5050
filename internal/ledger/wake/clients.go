package wake

import (
	"maps"

	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/ledger/store"
	"github.com/drover/drover/internal/sys/proctree"
)

// A hook names only its client's present conversation. So which client waits for which session is stored,
// or a restart of the daemon would leave the work from before /clear with nobody to tell.

// loadClients takes over the last daemon's sessions, once. Each gets a waiter
// that has ended, which the next call of its client succeeds.
func (w *Waker) loadClients() error {
	w.saving.Lock()
	defer w.saving.Unlock()
	if w.saved != nil {
		return nil
	}
	type row struct {
		session sessionkey.Key
		client  proctree.ID
	}
	rows, err := store.Read(w.store, func(q store.Querier) ([]row, error) {
		return store.All(q, func(r *row) []any { return []any{&r.session, &r.client.PID, &r.client.Start} },
			`SELECT session, client_pid, client_start FROM wake_clients`)
	})
	if err != nil {
		return err
	}
	w.saved = map[sessionkey.Key]proctree.ID{}
	for _, r := range rows {
		w.saved[r.session] = r.client
		w.update(func() { w.waiters[r.session] = &waiter{client: r.client, ended: true} })
	}
	return nil
}

// saveClients stores who waits for each session. It writes only if that has changed, which most hooks do not do.
func (w *Waker) saveClients() {
	w.saving.Lock()
	defer w.saving.Unlock()
	clients := map[sessionkey.Key]proctree.ID{}
	w.update(func() {
		for session, waiter := range w.waiters {
			if waiter.client.PID != 0 {
				clients[session] = waiter.client
			}
		}
	})
	if maps.Equal(clients, w.saved) {
		return
	}
	err := w.store.Write(func(tx *store.Tx) error { return storeDifference(tx, w.saved, clients) })
	if err == nil { // otherwise the wait goes on from memory, and the next call tries again
		w.saved = clients
	}
}

func storeDifference(tx *store.Tx, before, after map[sessionkey.Key]proctree.ID) error {
	for session := range before {
		if _, stays := after[session]; stays {
			continue
		}
		if _, err := tx.Exec(`DELETE FROM wake_clients WHERE session = ?`, session); err != nil {
			return err
		}
	}
	for session, client := range after {
		if before[session] == client {
			continue
		}
		_, err := tx.Exec(`INSERT OR REPLACE INTO wake_clients VALUES (?, ?, ?)`, session, client.PID, client.Start)
		if err != nil {
			return err
		}
	}
	return nil
}
