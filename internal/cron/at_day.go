package cron

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/drover/drover/internal/sys/lazyregexp"
)

// namedDay is the day that some words name.
type namedDay struct {
	// date is the reading of a clock at the day's start.
	date time.Time
	// period is how much later the words hold again, for when that day's time has passed. It is 0 if they never do.
	period time.Duration
}

// parseDay reads the words around a time of day. now is the reading of a clock.
func parseDay(words string, now time.Time) (namedDay, error) {
	today := now.Truncate(day)
	switch words {
	case "":
		return namedDay{today, day}, nil
	case "today", "tonight":
		return namedDay{date: today}, nil
	case "tomorrow":
		return namedDay{date: today.Add(day)}, nil
	case "day after tomorrow":
		return namedDay{date: today.Add(2 * day)}, nil
	}
	if delay, ok := parseDelay(words); ok && delay > 0 && delay%day == 0 {
		return namedDay{date: today.Add(delay)}, nil
	}
	if name, ok := strings.CutPrefix(words, "next "); ok {
		date, err := nextWeekday(name, today)
		return namedDay{date: date}, err
	}
	first, rest, _ := strings.Cut(strings.TrimPrefix(words, "this "), " ")
	weekday, hasWeekday := weekdayOf(first)
	if hasWeekday && rest == "" {
		return namedDay{coming(weekday, today), 7 * day}, nil
	}
	if hasWeekday {
		words = rest
	}
	date, err := parseDate(words, today)
	if err == nil && hasWeekday && date.Weekday() != weekday {
		err = fmt.Errorf("names a %v, but %s is a %v; correct one of them",
			weekday, date.Format(time.DateOnly), date.Weekday())
	}
	return namedDay{date: date}, err
}

// coming returns the first day from today on that is a weekday.
func coming(weekday time.Weekday, today time.Time) time.Time {
	return today.AddDate(0, 0, int(weekday-today.Weekday()+7)%7)
}

// nextWeekday reads "next friday". While this week still has a Friday, people differ on which one that is.
func nextWeekday(name string, today time.Time) (time.Time, error) {
	weekday, ok := weekdayOf(name)
	if !ok {
		return time.Time{}, errNoTime
	}
	date := coming(weekday, today.Add(day))
	// A week starts on Sunday for some, and ends on it for others.
	if weekday > today.Weekday() || weekday == time.Sunday && today.Weekday() != time.Sunday {
		return time.Time{}, ambiguousDate(date, date.Add(7*day))
	}
	return date, nil
}

func ambiguousDate(a, b time.Time) error {
	return fmt.Errorf("is ambiguous; write the date as %s or %s", a.Format(time.DateOnly), b.Format(time.DateOnly))
}

var (
	yearFirst  = lazyregexp.New(`^(\d{4})[-/.](\d\d?)[-/.](\d\d?)$`)
	yearLast   = lazyregexp.New(`^(\d\d?)[-/.](\d\d?)[-/.](\d{4})$`)
	monthFirst = lazyregexp.New(`^([a-z]+)\.? (\d\d?)(?:st|nd|rd|th)?(?: (\d{4}))?$`)
	dayFirst   = lazyregexp.New(`^(\d\d?)(?:st|nd|rd|th|\.)? ([a-z]+)\.?(?: (\d{4}))?$`)

	errNoSuchDate = errors.New("has a date that does not exist; write one as year-month-day")
)

// parseDate reads 2027-01-05, "jan 5", "5th january 2027", or 25/12/2027 if only one order of its numbers is a date.
func parseDate(words string, today time.Time) (time.Time, error) {
	if found := yearFirst().FindStringSubmatch(words); found != nil {
		return dateOf(number(found[1]), number(found[2]), number(found[3]))
	}
	if found := monthFirst().FindStringSubmatch(words); found != nil {
		return dateInWords(found[3], found[1], found[2], today)
	}
	if found := dayFirst().FindStringSubmatch(words); found != nil {
		return dateInWords(found[3], found[2], found[1], today)
	}
	found := yearLast().FindStringSubmatch(words)
	if found == nil {
		return time.Time{}, errNoTime
	}
	american, americanErr := dateOf(number(found[3]), number(found[1]), number(found[2]))
	european, europeanErr := dateOf(number(found[3]), number(found[2]), number(found[1]))
	switch {
	case americanErr != nil:
		return european, europeanErr
	case europeanErr != nil, american.Equal(european):
		return american, nil
	}
	return time.Time{}, ambiguousDate(american, european)
}

// dateInWords returns a date whose month is a name. Without a year, it is the
// first such date from today on.
func dateInWords(year, monthName, dayOfMonth string, today time.Time) (time.Time, error) {
	for month := time.January; month <= time.December; month++ {
		if !abbreviates(monthName, month.String()) {
			continue
		}
		if year != "" {
			return dateOf(number(year), int(month), number(dayOfMonth))
		}
		date, err := dateOf(today.Year(), int(month), number(dayOfMonth))
		if err != nil || date.Before(today) {
			return dateOf(today.Year()+1, int(month), number(dayOfMonth))
		}
		return date, nil
	}
	return time.Time{}, errNoTime
}

func dateOf(year, month, dayOfMonth int) (time.Time, error) {
	date := time.Date(year, time.Month(month), dayOfMonth, 0, 0, 0, 0, time.UTC)
	if int(date.Month()) != month || date.Day() != dayOfMonth {
		return time.Time{}, errNoSuchDate
	}
	return date, nil
}

func weekdayOf(word string) (time.Weekday, bool) {
	for weekday := time.Sunday; weekday <= time.Saturday; weekday++ {
		if abbreviates(word, weekday.String()) {
			return weekday, true
		}
	}
	return 0, false
}

// abbreviates reports whether a word is a name, or at least its first three letters.
func abbreviates(word, name string) bool {
	return len(word) >= 3 && strings.HasPrefix(strings.ToLower(name), word)
}
