package cron

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/drover/drover/internal/command/shell"
	"github.com/drover/drover/internal/sys/timezone"
)

// loadZone is timezone.Load, with the fix in its error.
func loadZone(name string) (*time.Location, error) {
	zone, err := timezone.Load(name)
	if err != nil {
		return nil, fmt.Errorf("%w; give tz, or set TZ to, a name such as Europe/Berlin or UTC", err)
	}
	return zone, nil
}

// chooseZone returns the name of the zone that a call means: its tz argument, or else its caller's zone.
// The caller's is not checked, since a delay or an interval works without it. current is the schedule's own.
func chooseZone(tz, current string, caller shell.Env, now time.Time) (string, error) {
	if tz == "" {
		return timezone.FromEnv(caller, now), nil
	}
	if tz != current && hasInvertedOffset(tz) {
		return "", fmt.Errorf("tz %.80q is ambiguous, since libc reads UTC+3 as 3 hours behind UTC; "+
			"give a name such as Europe/Berlin, or Etc/GMT-3 for 3 hours ahead", tz)
	}
	name := timezone.Name(tz, caller.Get("TZDIR"), now)
	_, err := loadZone(name)
	return name, err
}

// hasInvertedOffset reports whether people and POSIX read a zone's offset with opposite signs.
func hasInvertedOffset(tz string) bool {
	tz = strings.ToUpper(tz)
	offset := strings.TrimPrefix(strings.TrimPrefix(tz, "UTC"), "GMT")
	return offset != tz && strings.Trim(offset, "+-0:") != ""
}

// zone is the name of the zone that a schedule's runs are in. A cron expression's is in its timing.
func (r *record) zone() string { return cmp.Or(r.Timing.TZ, r.Zone) }

// runEnv is the environment of a schedule's runs.
func (r *record) runEnv() shell.Env {
	env, zone := slices.Clone(r.BaseEnv), r.zone()
	if zone == timezone.Machine || zone == "Local" {
		return env
	}
	env.Set("TZ", zone)
	if filepath.IsAbs(r.ZoneDir) {
		if _, err := os.Stat(filepath.Join(r.ZoneDir, zone)); err == nil { // libc would look nowhere else
			env.Set("TZDIR", r.ZoneDir)
		}
	}
	return env
}
