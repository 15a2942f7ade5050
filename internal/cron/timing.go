package cron

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/drover/drover"
)

// The kinds of timing.
const (
	once       = "at"
	interval   = "every"
	byCalendar = "cron"
)

const (
	minInterval = 100 * time.Millisecond
	// lateness is how far in the past an at may be: the call may have been slow. An earlier one is a mistake.
	lateness = time.Minute
	// horizon keeps the arithmetic in range.
	horizon = 100 * 365 * 24 * time.Hour
)

// member is one of the members that decide the kind of a timing or a payload.
type member struct {
	kind, name string
	given      bool
}

// kindOf returns the kind whose member is given, or else current, if that agrees with the one named.
func kindOf(what, named, current string, members ...member) (string, error) {
	var kinds, names, given []string
	kind := current
	for _, m := range members {
		if kinds, names = append(kinds, m.kind), append(names, m.name); m.given {
			kind, given = m.kind, append(given, m.name)
		}
	}
	choice := "one of " + strings.Join(names, ", ")
	if len(given) > 1 {
		return "", fmt.Errorf("%s has %s; give only %s", what, strings.Join(given, " and "), choice)
	}
	if named = strings.TrimSpace(named); named == "" && kind == "" {
		return "", fmt.Errorf("%s is missing; give %s", what, choice)
	} else if named == "" || strings.EqualFold(named, kind) {
		return kind, nil
	}
	for _, m := range members {
		if strings.EqualFold(named, m.kind) {
			return "", fmt.Errorf("a %s of the kind %s needs %s", what, m.kind, m.name)
		}
	}
	return "", fmt.Errorf("the %s's kind must be one of %s, not %.40q", what, strings.Join(kinds, ", "), named)
}

// mergeTiming applies changes to a timing, which is zero for a new schedule. callerZone is the default tz, if it is one.
func mergeTiming(old, changes drover.Timing, now time.Time, callerZone string) (merged drover.Timing, err error) {
	changes.At, changes.Expr, changes.TZ = strings.TrimSpace(changes.At), strings.TrimSpace(changes.Expr), strings.TrimSpace(changes.TZ)
	merged.Kind, err = kindOf("schedule", changes.Kind, old.Kind,
		member{once, "at", changes.At != ""}, member{interval, "everyMs", changes.EveryMs != 0}, member{byCalendar, "expr", changes.Expr != ""})
	switch {
	case err != nil:
	case changes.AnchorMs != 0 && merged.Kind != interval:
		err = errors.New("anchorMs goes only with everyMs")
	case merged.Kind == once:
		merged.At, err = resolveAt(cmp.Or(changes.At, old.At), changes.TZ, now)
	case merged.Kind == interval:
		merged.EveryMs, merged.AnchorMs = cmp.Or(changes.EveryMs, old.EveryMs), cmp.Or(changes.AnchorMs, now.UnixMilli())
		if merged.EveryMs == old.EveryMs && changes.AnchorMs == 0 {
			merged.AnchorMs = old.AnchorMs
		}
		if merged.EveryMs < minInterval.Milliseconds() || merged.EveryMs > horizon.Milliseconds() {
			err = fmt.Errorf("everyMs must be from %d to 100 years, not %d", minInterval.Milliseconds(), merged.EveryMs)
		} else if merged.AnchorMs < 0 || merged.AnchorMs > now.Add(horizon).UnixMilli() {
			err = fmt.Errorf("anchorMs must be milliseconds since 1970, at most 100 years ahead, not %d", merged.AnchorMs)
		}
	default:
		merged.Expr, merged.TZ = cmp.Or(changes.Expr, old.Expr), cmp.Or(changes.TZ, old.TZ)
		if _, err := loadZone(callerZone); err == nil && old.Kind != byCalendar {
			merged.TZ = cmp.Or(merged.TZ, callerZone)
		}
		_, err = following(merged, instant(now))
	}
	return merged, err
}

// resolveAt turns a time or a delay into RFC 3339. A time with no offset needs a zone.
func resolveAt(text, zoneName string, now time.Time) (string, error) {
	at, err := time.Parse(time.RFC3339, strings.ToUpper(text))
	if delay, isDelay := parseDelay(text); isDelay {
		at, err = now.Add(delay).UTC(), nil
	} else if err != nil && zoneName != "" {
		var zone *time.Location
		if zone, err = loadZone(zoneName); err != nil {
			return "", err
		}
		at, err = time.ParseInLocation("2006-01-02T15:04:05", text, zone)
	}
	current := now.UTC().Format(time.RFC3339)
	switch {
	case err != nil:
		return "", fmt.Errorf("at must be an RFC 3339 time with its offset (it is now %s), or a delay such as 20m, not %.60q", current, text)
	case at.Before(now.Add(-lateness)):
		return "", fmt.Errorf("at %s is in the past, so it would never fire; it is now %s", at.Format(time.RFC3339), current)
	case at.After(now.Add(horizon)):
		return "", fmt.Errorf("at %s is more than 100 years ahead", at.Format(time.RFC3339))
	}
	return at.Truncate(time.Millisecond).Format(time.RFC3339Nano), nil
}

// parseDelay reads 90s, +20m, 1h30m or 2d.
func parseDelay(text string) (time.Duration, bool) {
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseInt(number, 10, 16)
		return time.Duration(days) * 24 * time.Hour, err == nil
	}
	delay, err := time.ParseDuration(text)
	return delay, err == nil
}

// following returns a timing's first occurrence after an instant. That of the kind at is always its one time.
func following(timing drover.Timing, after drover.Instant) (drover.Instant, error) {
	switch timing.Kind {
	case once:
		at, err := time.Parse(time.RFC3339, timing.At)
		return instant(at), err
	case interval:
		if int64(after) < timing.AnchorMs {
			return drover.Instant(timing.AnchorMs), nil
		}
		return after + drover.Instant(timing.EveryMs-(int64(after)-timing.AnchorMs)%timing.EveryMs), nil
	}
	e, err := parseExpression(timing.Expr, timing.TZ)
	if err != nil {
		return 0, err
	}
	at := e.next(after.Time())
	if at.IsZero() {
		return 0, fmt.Errorf("expr %.100q can never fire: there is no such date", timing.Expr)
	}
	return instant(at), nil
}

func instant(t time.Time) drover.Instant { return drover.Instant(t.UnixMilli()) }
