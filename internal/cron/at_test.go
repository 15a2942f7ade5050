package cron

import (
	"fmt"
	"testing"
	"time"

	"github.com/drover/drover/internal/api/wire"
)

// monday is 14:00 on Monday 4 January 2027 in Berlin.
var monday = time.Date(2027, time.January, 4, 13, 0, 0, 0, time.UTC)

func TestAtTakesTimesAsPeopleWriteThem(t *testing.T) {
	for want, texts := range map[string][]string{
		"2027-01-04T13:00:00Z":      {"now", "0s"},
		"2027-01-04T13:20:00Z":      {"20m", "+20m", "in 20 minutes", "20 mins", "now + 20 min", "20 minutes from now"},
		"2027-01-04T13:30:00Z":      {"in half an hour"},
		"2027-01-04T14:30:00Z":      {"1h30m", "in 1.5 hours", "in an hour and 30 minutes", "1 hour, 30 minutes"},
		"2027-01-06T01:00:00Z":      {"1d12h", "in a day and 12 hours"},
		"2027-01-18T13:00:00Z":      {"14d", "2w", "in 2 weeks"},
		"2027-01-04T14:00:00+01:00": {"14:00"},
		"2027-01-04T15:30:00+01:00": {"15:30", "3:30pm", "3:30\u202fP.M.", "at 15:30:00", "today 15:30", "monday 15:30"},
		"2027-01-04T21:00:00+01:00": {"9pm", "9 PM", "tonight at 9:00", "9pm tonight"},
		"2027-01-05T00:00:00+01:00": {"midnight", "tonight at midnight", "tonight at 12:00", "12am", "0:00"},
		"2027-01-05T12:00:00+01:00": {"noon", "12pm", "12 noon", "tomorrow at noon"},
		"2027-01-05T09:00:00+01:00": {
			"9am", "9:00", "tomorrow 9am", "9am tomorrow", "Tomorrow at 09:00", "2027-01-05 09:00", "2027-01-05T09:00",
			"2027/1/5 9am", "Jan 5 9am", "January 5th, 2027 at 9:00 AM", "9am on the 5th of january", "Tue 5 Jan 2027 09:00",
		},
		"2027-01-05T09:00:00Z":      {"2027-01-05T09:00Z", "9am UTC", "2027-01-05 09:00:00 gmt"},
		"2027-01-05T09:00:00-03:30": {"2027-01-05 09:00-03:30", "2027-01-05 09:00 -0330", "tomorrow 9am UTC-3:30"},
		"2027-01-07T09:00:00+01:00": {"in 3 days at 9am"},
		"2027-01-08T17:00:00+01:00": {"friday 17:00", "Fri 5pm", "5pm on Friday", "this friday at 17:00"},
		"2027-01-11T09:00:00+01:00": {"monday 9am", "next monday 9am"},
		"2027-07-25T09:00:00+02:00": {"25/07/2027 09:00", "7/25/2027 9am", "25.7.2027 09:00"},
		"2028-01-03T09:00:00+01:00": {"jan 3 9am"},
	} {
		for _, text := range texts {
			got, err := resolveAt(text, "Europe/Berlin", monday)
			equal(t, fmt.Sprintf("%q (%v)", text, err), got, want)
		}
	}
	got, _ := resolveAt("tomorrow 9am", "<+14>-14", monday)
	equal(t, "tomorrow, where it is Tuesday already", got, "2027-01-06T09:00:00+14:00")
}

func TestAtGuessesNothing(t *testing.T) {
	for text, fix := range map[string]string{
		"01/02/2027":            "write the date as 2027-01-02 or 2027-02-01",
		"01/02/2027 09:00":      "write the date as 2027-01-02 or 2027-02-01",
		"next friday 9am":       "write the date as 2027-01-08 or 2027-01-15",
		"friday 5:30":           "write 05:30 or 17:30",
		"friday midnight":       "write 00:00 or 23:59",
		"2027-10-31 02:30":      "write 2027-10-31T02:30:00+02:00 or 2027-10-31T02:30:00+01:00",
		"2027-03-28 02:30":      "the clocks skip",
		"2027-02-30 09:00":      "date that does not exist",
		"25:00":                 "hour that does not exist",
		"13pm":                  "hour that does not exist",
		"friday 2027-01-05 9am": "is a Tuesday",
		"today 9am":             "in the past",
		"-2h":                   "in the past",
		"in 99999999999 weeks":  "100 years",
		"tomorrow":              "no time of day",
		"2027-01-05":            "no time of day",
		"9":                     "such as 20m",
		"tomorrow at 9":         "such as 20m",
		"9am PST":               "any other zone as tz",
		"9am or 10am":           "such as 20m",
		"every friday 9am":      "such as 20m",
		"20 minutes ago":        "such as 20m",
		"in 2 months":           "such as 20m",
	} {
		_, err := resolveAt(text, "Europe/Berlin", monday)
		contains(t, fmt.Sprint(text, ": ", err), fix)
	}
}

func FuzzAt(f *testing.F) {
	for _, seed := range []string{"in 1.5 hours", "Tue 5 Jan 2027 09:00 +0530", "next sun noon", "1/2/2027"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if at, err := resolveAt(text, "Europe/Berlin", monday); err == nil {
			again, err := resolveAt(at, "UTC", monday)
			must(t, err)
			equal(t, "the stored time, read again", again, at)
		}
	})
}

func TestSchedulesTakeTheCallersZone(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		r.caller.Env = []string{"TZ=JST-9"}
		daily, single := r.add("'expr': '1 9 * * *'", reminder), r.add("'at': '09:02'", reminder)
		r.caller.Env = []string{"TZ=Asia/Tokio"}
		for _, timing := range []string{"'expr': '@daily'", "'at': '9am'"} {
			r.refuses(wire.AddSchedule, "'schedule': {"+timing+"}, 'payload': {"+reminder+"}", wire.Invalid, "is no time zone")
		}
		delayed := r.add("'at': '3m'", reminder)
		equal(t, "the zone after an update", r.update(daily, "'schedule': {'expr': '4 9 * * *'}").Timing.TZ, "JST-9")
		r.refuses(wire.UpdateSchedule, daily+", 'schedule': {'tz': 'UTC+9'}", wire.Invalid, "is ambiguous")
		r.stop()
		r.start()
		r.pass(5 * time.Minute)
		r.ranAt(single, "2m0s")
		r.ranAt(delayed, "3m0s")
		r.ranAt(daily, "4m0s")
	})
}

func TestARulesClocksChangeAsTheNamedZonesDo(t *testing.T) {
	byRule, err := parseExpression("30 1,2 * * *", "EST5EDT,M3.2.0,M11.1.0")
	must(t, err)
	byName, err := parseExpression("30 1,2 * * *", "America/New_York")
	must(t, err)
	for at := monday; at.Year() < 2030; at = byName.next(at) {
		equal(t, fmt.Sprint("the run after ", at), byRule.next(at).Unix(), byName.next(at).Unix())
	}
}
