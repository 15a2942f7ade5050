package cron

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/ledger/store"
)

func TestLimitsOnASchedule(t *testing.T) {
	const century = 100 * 365 * 86_400_000
	timed := func(format string) func(int) string {
		return func(n int) string {
			return "'schedule': {" + fmt.Sprintf(format, n) + "}, 'payload': {" + reminder + "}"
		}
	}
	sized := func(format string) func(int) string {
		return func(n int) string { return "'schedule': {'at': '1h'}, " + fmt.Sprintf(format, strings.Repeat("x", n)) }
	}
	onFakeClock(t, func(_ *testing.T, r *rig) {
		for _, c := range []struct {
			arguments     func(int) string
			last, refused int
			cause         string
		}{
			{sized("'payload': {'text': '%s'}"), 32 << 10, 32<<10 + 1, "32 KiB"},
			{sized("'payload': {'text': 'x'}, 'name': '%s'"), 256, 257, "name is longer"},
			{timed("'everyMs': %d"), 100, 99, "everyMs must be"},
			{timed("'everyMs': %d"), century, century + 1, "everyMs must be"},
			{timed("'at': '%dms'"), -60_000, -60_001, "in the past"},
			{timed("'at': '%dms'"), century, century + 1, "100 years"},
		} {
			ask[any](r, wire.AddSchedule, c.arguments(c.last))
			r.refuses(wire.AddSchedule, c.arguments(c.refused), wire.Invalid, c.cause)
		}
	})
}

func TestThe2000thScheduleIsTheLast(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		must(t, r.options.Store.Write(func(tx *store.Tx) error {
			_, err := tx.Exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1999)
				INSERT INTO schedules SELECT i, i, NULL, 0, NULL, '{}' FROM n`)
			return err
		}))
		r.add(everyMinute, reminder)
		r.refuses(wire.AddSchedule, "'schedule': {'at': '1h'}, 'payload': {'text': 'x'}", wire.Limit, "too many schedules")
	})
}

func TestRetiredSchedulesStayAWeekAndAThousandAtMost(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		// They are retired a millisecond apart, and only the first is past a limit.
		for count, age := range map[int]time.Duration{2: 7*24*time.Hour + time.Millisecond, 1001: time.Hour} {
			must(t, r.options.Store.Write(func(tx *store.Tx) error {
				_, err := tx.Exec(`DELETE FROM schedules`)
				for i := 0; i < count && err == nil; i++ {
					err = r.scheduler.save(tx, &record{
						Schedule:  drover.Schedule{ID: fmt.Sprint(i), SessionKey: "agent:main:x"},
						RetiredAt: instant(time.Now().Add(-age)) + drover.Instant(i),
					})
				}
				return err
			}))
			must(t, r.scheduler.Prune())
			r.refuses(wire.ScheduleRuns, "'id': '0'", wire.NotFound, "no schedule")
			r.runs("'id': '1'")
		}
	})
}
