package approvals

import (
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/ledger/store"
)

// Defers reports whether a session has a command that an answer may still start in the background.
// Once it is false, that command is a task, or its refusal is a notice.
func (d *Desk) Defers(session sessionkey.Key) (bool, error) {
	return store.Read(d.store, func(q store.Querier) (defers bool, err error) {
		err = q.QueryRow(`SELECT EXISTS (SELECT 1 FROM deferred_commands WHERE body ->> 'session' = ? AND body ->> 'detaches')`, session).Scan(&defers)
		return defers, err
	})
}

// WithdrawAll ends what a session is still asking, so that no answer starts a command after the session's end.
func (d *Desk) WithdrawAll(tx *store.Tx, session sessionkey.Key) error {
	return d.withdraw(tx, func(a drover.Approval) bool { return a.SessionKey == string(session) })
}

// AwaitDeferred waits a little for Defers to be false: an answer that came just before WithdrawAll still starts its command.
func (d *Desk) AwaitDeferred(session sessionkey.Key) {
	const patience, pause = 5 * time.Second, 10 * time.Millisecond
	for began := time.Now(); time.Since(began) < patience; time.Sleep(pause) {
		if defers, err := d.Defers(session); !defers && err == nil {
			return
		}
	}
}
