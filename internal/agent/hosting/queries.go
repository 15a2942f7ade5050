package hosting

import (
	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/ledger/store"
)

// Descendants returns the sessions that a session has spawned, at any depth.
func (h *Host) Descendants(key sessionkey.Key) ([]sessionkey.Key, error) {
	return store.Read(h.Store, func(q store.Querier) ([]sessionkey.Key, error) {
		return store.Column[sessionkey.Key](q, `
			WITH RECURSIVE below (key) AS (
				SELECT key FROM sessions WHERE spawned_by = ?
				UNION SELECT s.key FROM sessions s JOIN below ON s.spawned_by = below.key)
			SELECT key FROM below`, key)
	})
}

// WaitingJails returns, as JSON, the jails of the callers whose runs have not ended.
func WaitingJails(q store.Querier) ([]string, error) {
	return store.Column[string](q, `
		SELECT DISTINCT body -> '$.limits.jail' AS jail FROM sessions
		WHERE key IN (SELECT session FROM runs WHERE ended_at IS NULL) AND jail IS NOT NULL`)
}
