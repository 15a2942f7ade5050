package approvals

import "github.com/drover/drover/internal/ledger/store"

// CountPending counts the commands and questions that wait for a person.
func CountPending(q store.Querier) (int, error) {
	return store.Count(q, `SELECT count(*) FROM approvals WHERE decision = '' AND expires_at > ?`, now())
}

// WaitingJails returns, as JSON, the jails of the callers whose commands wait for approval.
func WaitingJails(q store.Querier) ([]string, error) {
	return store.Column[string](q,
		`SELECT DISTINCT body -> '$.limits.jail' AS jail FROM deferred_commands WHERE jail IS NOT NULL`)
}
