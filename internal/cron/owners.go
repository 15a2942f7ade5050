package cron

import (
	"github.com/drover/drover"
	"github.com/drover/drover/internal/ledger/store"
)

// RemoveOwned removes the schedules of the sessions that match, because those are being deleted, and counts them.
// A schedule that another schedule's run has made also goes with the session that gets its notices.
func (s *Scheduler) RemoveOwned(tx *store.Tx, matches func(owner string) bool) (removed int, err error) {
	schedules, err := query(tx, `body ->> 'removed' IS NULL`)
	if err != nil {
		return 0, err
	}
	for _, r := range schedules {
		if !matches(r.SessionKey) && !matches(r.Recipient) {
			continue
		}
		s.markRemoved(&r)
		if err := s.save(tx, &r); err != nil {
			return 0, err
		}
		removed++
	}
	return removed, nil
}

// markRemoved keeps a schedule from firing again, and drops its payload. A run that is live goes on.
func (s *Scheduler) markRemoved(r *record) {
	r.Removed = true
	r.RetiredAt = s.now()
	r.Enabled = false
	r.State.NextRunAt = 0
	r.Payload = drover.Payload{Kind: r.Payload.Kind}
}
