package cron

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestOccurrences(t *testing.T) {
	const york, berlin, lordHowe = "America/New_York", "Europe/Berlin", "Australia/Lord_Howe"
	for name, c := range map[string]struct{ expr, zone, after, want string }{
		"a zone":                       {"0 9 * * *", "Asia/Kathmandu", "2027-01-01T00:00:00Z", "2027-01-01T09:00:00+05:45 2027-01-02T09:00:00+05:45"},
		"not the instant itself":       {"0 9 * * *", "UTC", "2027-01-01T09:00:00Z", "2027-01-02T09:00:00Z"},
		"seconds":                      {"*/20 * * * * *", "UTC", "2027-01-01T09:00:19.999Z", "2027-01-01T09:00:20Z 2027-01-01T09:00:40Z"},
		"either day field":             {"0 0 13 * FRI", "UTC", "2027-01-07T00:00:00Z", "2027-01-08T00:00:00Z 2027-01-13T00:00:00Z 2027-01-15T00:00:00Z"},
		"weekday 7":                    {"0 0 * * 7", "UTC", "2027-01-01T00:00:00Z", "2027-01-03T00:00:00Z"},
		"a descriptor":                 {"@monthly", berlin, "2027-03-02T00:00:00Z", "2027-04-01T00:00:00+02:00"},
		"the last day":                 {"0 0 L * *", "UTC", "2028-02-01T00:00:00Z", "2028-02-29T00:00:00Z"},
		"a leap day, over a century":   {"0 0 29 2 *", york, "2096-03-01T00:00:00Z", "2104-02-29T00:00:00-05:00"},
		"the end of a far leap year":   {"0 12 * * *", berlin, "2040-12-31T05:00:00Z", "2040-12-31T12:00:00+01:00 2041-01-01T12:00:00+01:00"},
		"a skipped time":               {"30 2 * * *", york, "2027-03-13T12:00:00Z", "2027-03-14T03:00:00-04:00 2027-03-15T02:30:00-04:00"},
		"skipped times, once in all":   {"0,30 2,3 * * *", berlin, "2027-03-27T12:00:00Z", "2027-03-28T03:00:00+02:00 2027-03-28T03:30:00+02:00 2027-03-29T02:00:00+02:00"},
		"a skipped midnight":           {"0 0 * * *", "America/Santiago", "2023-09-02T12:00:00Z", "2023-09-03T01:00:00-03:00 2023-09-04T00:00:00-03:00"},
		"a skipped half hour":          {"15 2 * * *", lordHowe, "2027-10-02T00:00:00Z", "2027-10-03T02:30:00+11:00 2027-10-04T02:15:00+11:00"},
		"a skipped day":                {"0 9 * * *", "Pacific/Apia", "2011-12-29T20:00:00Z", "2011-12-31T00:00:00+14:00 2011-12-31T09:00:00+14:00"},
		"hourly in spring":             {"30 * * * *", york, "2027-03-14T06:00:00Z", "2027-03-14T01:30:00-05:00 2027-03-14T03:30:00-04:00"},
		"a repeated time":              {"30 1 * * *", york, "2027-11-06T12:00:00Z", "2027-11-07T01:30:00-04:00 2027-11-08T01:30:00-05:00"},
		"from within the repeat":       {"30 1 * * *", york, "2027-11-07T06:10:00Z", "2027-11-08T01:30:00-05:00"},
		"the end of the repeat":        {"0 2 * * *", york, "2027-11-06T12:00:00Z", "2027-11-07T02:00:00-05:00"},
		"a repeated half hour":         {"45 1 * * *", lordHowe, "2027-04-03T00:00:00Z", "2027-04-04T01:45:00+11:00 2027-04-05T01:45:00+10:30"},
		"hourly in autumn":             {"30 * * * *", york, "2027-11-07T05:00:00Z", "2027-11-07T01:30:00-04:00 2027-11-07T01:30:00-05:00 2027-11-07T02:30:00-05:00"},
		"a daily time across a change": {"0 9 * * *", berlin, "2027-10-30T00:00:00Z", "2027-10-30T09:00:00+02:00 2027-10-31T09:00:00+01:00"},
	} {
		e, err := parseExpression(c.expr, c.zone)
		must(t, err)
		at, err := time.Parse(time.RFC3339, c.after)
		must(t, err)
		var got []string
		for range strings.Fields(c.want) {
			at = e.next(at)
			got = append(got, at.In(e.zone).Format(time.RFC3339))
		}
		equal(t, name, strings.Join(got, " "), c.want)
	}
}

// The model watches a wall clock minute by minute, as a cron daemon does.
func TestNextAgreesWithWatchingTheClock(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		zoneName := rapid.SampledFrom([]string{"America/New_York", "Europe/London", "America/Havana", "Australia/Lord_Howe", "Antarctica/Troll"}).Draw(t, "zone")
		minute, hour := rapid.IntRange(0, 59).Draw(t, "minute"), rapid.IntRange(-1, 3).Draw(t, "hour, or -1 for all")
		e, err := parseExpression(strings.Replace(fmt.Sprintf("%d %d * * *", minute, hour), "-1", "*", 1), zoneName)
		if err != nil {
			t.Fatal(err)
		}
		season := time.Date(rapid.IntRange(2025, 2045).Draw(t, "year"), rapid.SampledFrom([]time.Month{1, 7}).Draw(t, "month"), 15, 0, 0, 0, 0, e.zone)
		_, change := season.ZoneBounds()
		change = change.Truncate(time.Minute) // some zone files have a mark at the end of 32-bit time
		after := change.Add(time.Duration(rapid.IntRange(-200, 200).Draw(t, "minutes from the change")) * time.Minute)

		reading := func(at time.Time) time.Time { return at.UTC().Add(e.offset(at)) }
		matches := func(r time.Time) bool { return r.Minute() == minute && (hour < 0 || r.Hour() == hour) }
		at := change.Add(-4 * time.Hour)
		for highest, fires := reading(at), false; !fires || !at.After(after); {
			at = at.Add(time.Minute)
			for fires = hour < 0 && matches(reading(at)); hour >= 0 && highest.Before(reading(at)); {
				highest = highest.Add(time.Minute)
				fires = fires || matches(highest)
			}
		}
		if got := e.next(after); !got.Equal(at) {
			t.Fatalf("after %v comes %v, want %v", after, got.In(e.zone), at)
		}
	})
}

func TestTheWallClockWakesASleeperAndLetsOneGo(t *testing.T) {
	at := time.Now().Add(20 * time.Millisecond)
	must(t, wallClock{}.sleepUntil(t.Context(), at))
	equal(t, "it woke early", time.Now().Before(at), false)
	must(t, wallClock{}.sleepUntil(t.Context(), at))

	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	must(t, wallClock{}.sleepUntil(ctx, at.Add(horizon)))
	equal(t, "it waited to be cancelled", ctx.Err() != nil, true)
}
