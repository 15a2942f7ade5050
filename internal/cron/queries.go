package cron

import (
	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/ledger/store"
)

// CountActive counts the schedules that have a next run.
func CountActive(q store.Querier) (int, error) {
	return store.Count(q, `SELECT count(*) FROM schedules WHERE next_at NOT NULL AND retired_at IS NULL`)
}

// WaitingJails returns, as JSON, the jails of the callers whose schedules run now or will run again.
func WaitingJails(q store.Querier) ([]string, error) {
	return store.Column[string](q, `
		SELECT DISTINCT body -> '$.limits.jail' AS jail FROM schedules
		WHERE (next_at IS NOT NULL OR running) AND jail IS NOT NULL`)
}

// reportsTo reports whether a schedule that runs now, or will run again, gives its notices to a session.
func reportsTo(q store.Querier, session sessionkey.Key) (bool, error) {
	count, err := store.Count(q, `
		SELECT count(*) FROM schedules WHERE agent = ? AND (next_at NOT NULL OR running) AND body ->> 'recipient' = ?`,
		session.Agent(), session)
	return count > 0, err
}
