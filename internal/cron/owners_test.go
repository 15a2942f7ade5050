package cron

import (
	"testing"
	"time"

	"github.com/drover/drover/internal/ledger/store"
)

func TestRemovingASessionsSchedulesTakesThoseOfItsRunsAndNoOthers(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		r.caller.Session = "agent:ann:one"
		own := r.add(everyMinute, "'message': '1s NO_REPLY'")
		r.pass(90 * time.Second)
		r.caller.Session = "agent:ann:" + r.runs(own)[0].ID
		r.add(everyMinute, reminder)
		r.caller.Session = "agent:ann:two"
		r.add(everyMinute, reminder)

		for _, want := range []int{2, 0} {
			must(t, r.options.Store.Write(func(tx *store.Tx) error {
				removed, err := r.scheduler.RemoveOwned(tx, func(owner string) bool { return owner == "agent:ann:one" })
				equal(t, "the schedules removed", removed, want)
				return err
			}))
		}
		r.pass(time.Minute)
		r.ranAt(own, "1m0s")
		equal(t, "the notices", len(r.notices()), 1)
		equal(t, "who is told", r.notices()[0].SessionKey, "agent:ann:two")
	})
}
