package approvals

import (
	"github.com/drover/drover"
	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/ledger/store"
)

// WithdrawAll ends what a session is still asking, so that no answer starts a command after the session's end.
func (d *Desk) WithdrawAll(tx *store.Tx, session sessionkey.Key) error {
	return d.withdraw(tx, func(a drover.Approval) bool { return a.SessionKey == string(session) })
}
