package hosting

import (
	"context"

	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/ledger/store"
)

// Commands stops commands, wherever they are. A *command.Registry is one.
type Commands interface {
	// StopSessions returns once the commands of the sessions that match have ended.
	// It calls match, from the caller's goroutine, for each command that has not.
	StopSessions(ctx context.Context, match func(sessionkey.Key) bool) error
}

// stopCommands stops a session's commands, and withdraws its open approvals. It reports whether it had a command.
func (h *Host) stopCommands(key sessionkey.Key) (found bool) {
	found = h.stopCommandsOf(func(owner sessionkey.Key) bool { return owner == key })
	h.persist(func(tx *store.Tx) error { return h.Approvals.WithdrawAll(tx, key) })
	return found
}

// stopServices stops what the finished sub-agents that match have left running, and reports whether there was any.
func (h *Host) stopServices(matches func(sessionkey.Key) bool) (found bool) {
	return h.stopCommandsOf(func(owner sessionkey.Key) bool {
		return owner.IsSubagent() && !h.isBusy(owner) && matches(owner)
	})
}

// stopCommandsOf stops the commands of the sessions that match, and returns once the ledger shows that.
func (h *Host) stopCommandsOf(matches func(sessionkey.Key) bool) (found bool) {
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	err := h.Commands.StopSessions(ctx, func(owner sessionkey.Key) bool {
		isMatch := matches(owner)
		found = found || isMatch
		return isMatch
	})
	if err != nil {
		h.Log.Warn("cannot stop a session's command yet", "error", err)
	}
	h.Ledger.CatchUp(context.Background(), "")
	return found
}
