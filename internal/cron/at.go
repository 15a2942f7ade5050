package cron

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover/drover/internal/sys/lazyregexp"
)

// This file and at_day.go read the time of a one-time schedule. Every word must be understood, and must
// have one meaning: a time that is guessed wrong shows only when the schedule has failed to fire.

const day = 24 * time.Hour

var errNoTime = errors.New(`is no time that drover knows; give a delay such as 20m, or a time such as ` +
	`"15:30", "tomorrow 9am" or "2027-01-05 09:00", with any other zone as tz`)

// resolveAt turns a time or a delay into RFC 3339. zoneName is the zone of a time that has no offset.
func resolveAt(text, zoneName string, now time.Time) (string, error) {
	zone, zoneErr := loadZone(zoneName)
	at, err := parseAt(text, zone, now)
	if errors.Is(err, errNeedsZone) {
		return "", zoneErr
	}
	current := now.In(cmp.Or(zone, time.UTC)).Format(time.RFC3339)
	switch {
	case err != nil:
		return "", fmt.Errorf("at %.60q %w (it is now %s)", text, err, current)
	case at.Before(now.Add(-lateness)):
		return "", fmt.Errorf("at %s is in the past, so it would never fire; it is now %s",
			at.Format(time.RFC3339), current)
	case at.After(now.Add(horizon)):
		return "", fmt.Errorf("at %s is more than 100 years ahead", at.Format(time.RFC3339))
	}
	return at.Truncate(time.Millisecond).Format(time.RFC3339Nano), nil
}

var errNeedsZone = errors.New("needs a time zone")

// parseAt parses a time or a delay. It returns errNeedsZone if the time depends on
// a zone, and zone is nil.
func parseAt(text string, zone *time.Location, now time.Time) (time.Time, error) {
	if at, err := time.Parse(time.RFC3339, strings.ToUpper(text)); err == nil {
		return at, nil
	}
	text = strings.Join(strings.Fields(strings.ToLower(text)), " ")
	if delay, ok := parseDelay(text); ok {
		return now.Add(delay).UTC(), nil
	}
	clock, rest, err := cutClock(text)
	if errors.Is(err, errNoTime) {
		_, err = parseDay(rest, readingOf(now.In(cmp.Or(zone, time.UTC))))
		err = cmp.Or(err, errors.New("has no time of day; add one such as 09:00 or 3pm"))
	}
	if err != nil {
		return time.Time{}, err
	}
	if clock.zone != nil {
		zone = clock.zone
	} else if zone == nil {
		return time.Time{}, errNeedsZone
	}
	reading, err := clock.on(rest, readingOf(now.In(zone)))
	if err != nil {
		return time.Time{}, err
	}
	return instantOf(reading, zone)
}

var (
	delayPart  = lazyregexp.New(`^(\d+(?:\.\d+)? ?|an? |one )([a-z]+)(?:,? and |,? |)`)
	delayUnits = map[string]time.Duration{
		"s": time.Second, "sec": time.Second, "second": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
		"d": day, "day": day, "w": 7 * day, "week": 7 * day,
	}
)

// parseDelay reads 90s, +20m, 1h30m, 2d, "in 20 minutes", "an hour from now" or "now + 1 day".
func parseDelay(text string) (total time.Duration, ok bool) {
	if text == "now" {
		return 0, true
	}
	for _, prefix := range []string{"in ", "after ", "now ", "now", "+", " "} {
		text = strings.TrimPrefix(text, prefix)
	}
	text = strings.TrimSuffix(text, " from now")
	if delay, err := time.ParseDuration(text); err == nil {
		return delay, true
	}
	text = strings.Replace(text, "half an hour", "30m", 1)
	for text != "" {
		part := delayPart().FindStringSubmatch(text)
		if part == nil {
			return 0, false
		}
		unit := delayUnits[part[2]]
		if unit == 0 && part[2] != "ms" {
			unit = delayUnits[strings.TrimSuffix(part[2], "s")]
		}
		if unit == 0 {
			return 0, false
		}
		count, err := strconv.ParseFloat(strings.TrimSpace(part[1]), 64)
		if err != nil { // it is "a", "an" or "one"
			count = 1
		}
		total = time.Duration(min(float64(total)+count*float64(unit), float64(2*horizon)))
		text = text[len(part[0]):]
		ok = true
	}
	return total, ok
}

// timeOfDay is what a wall clock shows.
type timeOfDay struct {
	sinceMidnight time.Duration
	// zone is nil unless the text gave an offset.
	zone *time.Location
	// isMidnight says that the text had that word, which can mean either end of a day.
	isMidnight bool
}

var (
	isoSeparator = lazyregexp.New(`(\d)t(\d)`)
	wholeHour    = lazyregexp.New(`(^| )(\d\d?) ?([ap]m)\b`)
	namedTime    = lazyregexp.New(`\b(12 )?(noon|midday|midnight)\b`)
	clockForm    = lazyregexp.New(`(?:^| )(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?: ?([ap]m))?` +
		`( ?z| ?utc| ?gmt| ?(?:utc|gmt)?([+-])([01]?\d)(?::?([0-5]\d))?)?(?: |$)`)
)

// cutClock finds the time of day in a text, and returns the words around it. Without one, the error is errNoTime.
func cutClock(text string) (clock timeOfDay, rest string, err error) {
	text = strings.NewReplacer("a.m.", "am", "p.m.", "pm", ",", " ").Replace(text)
	text = isoSeparator().ReplaceAllString(text, "$1 $2")
	text = wholeHour().ReplaceAllString(text, "$1$2:00$3")
	clock.isMidnight = strings.Contains(text, "midnight")
	if clock.isMidnight {
		text = namedTime().ReplaceAllString(text, "00:00")
	} else {
		text = namedTime().ReplaceAllString(text, "12:00")
	}
	found := clockForm().FindStringSubmatch(text)
	if found == nil {
		return clock, withoutFillers(text), errNoTime
	}
	rest = withoutFillers(strings.Replace(text, found[0], " ", 1))
	hour, err := hourOf(found[1], found[2], found[4], rest == "tonight" && !clock.isMidnight)
	seconds, _ := time.ParseDuration("0" + found[3] + "s")
	clock.sinceMidnight = time.Duration(hour)*time.Hour + time.Duration(number(found[2]))*time.Minute + seconds
	if found[5] != "" {
		offset := number(found[6]+found[7])*3600 + number(found[6]+found[8])*60
		clock.zone = time.FixedZone("", offset)
	}
	return clock, rest, err
}

// hourOf returns an hour from 0 to 23. half is am, pm or empty.
func hourOf(digits, minutes, half string, isTonight bool) (int, error) {
	// Few who write 5:30 mean the morning, so up to this hour the 24-hour clock needs its leading zero.
	const lastSmallHour = 6
	hour := number(digits)
	switch {
	case hour > 23, half != "" && (hour < 1 || hour > 12):
		return 0, errors.New("has an hour that does not exist; give one such as 15:30 or 3:30pm")
	case half == "am", half == "" && isTonight && hour == 12:
		return hour % 12, nil
	case half == "pm", isTonight && hour > lastSmallHour && hour < 12:
		return hour%12 + 12, nil
	case len(digits) == 1 && hour >= 1 && hour <= lastSmallHour:
		return 0, fmt.Errorf("is ambiguous; write %02d:%s or %d:%[2]s", hour, minutes, hour+12)
	}
	return hour, nil
}

func withoutFillers(text string) string {
	isFiller := func(word string) bool { return slices.Contains([]string{"at", "on", "the", "of"}, word) }
	return strings.Join(slices.DeleteFunc(strings.Fields(text), isFiller), " ")
}

// number parses digits that a pattern has matched. An empty text is 0.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// on returns this time of day on the day that some words name. The result and now
// are clock readings; see readingOf.
func (c timeOfDay) on(words string, now time.Time) (time.Time, error) {
	if words == "tonight" && c.sinceMidnight < 12*time.Hour { // the night goes on past the day's end
		words = ""
	}
	if c.isMidnight && words != "" {
		return time.Time{}, errors.New("is ambiguous, since midnight both starts and ends a day; write 00:00 or 23:59")
	}
	named, err := parseDay(words, now)
	reading := named.date.Add(c.sinceMidnight)
	if reading.Before(now.Add(-lateness)) {
		reading = reading.Add(named.period)
	}
	return reading, err
}

// readingOf returns what a wall clock shows at a time, written as UTC, where every day has 24 hours.
func readingOf(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// instantOf returns when a zone's clocks show a reading. It refuses one that they skip or repeat.
func instantOf(reading time.Time, zone *time.Location) (time.Time, error) {
	var found []time.Time
	for _, near := range []time.Time{reading.Add(-day), reading.Add(day)} {
		_, offset := near.In(zone).Zone()
		at := reading.Add(-time.Duration(offset) * time.Second).In(zone)
		if readingOf(at).Equal(reading) && !slices.ContainsFunc(found, at.Equal) {
			found = append(found, at)
		}
	}
	switch len(found) {
	case 0:
		return time.Time{}, fmt.Errorf("does not exist, since the clocks skip %s; give a later time",
			reading.Format("2006-01-02 15:04"))
	case 1:
		if _, offset := found[0].Zone(); offset%60 != 0 { // RFC 3339 cannot write it
			return found[0].UTC(), nil
		}
		return found[0], nil
	}
	return time.Time{}, fmt.Errorf("comes twice, since the clocks go back; write %s or %s",
		found[0].Format(time.RFC3339), found[1].Format(time.RFC3339))
}
