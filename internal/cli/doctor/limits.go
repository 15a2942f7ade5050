package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// limit is a bound of the system's, as the number of commands that fit under it.
type limit struct {
	name     string
	commands int
	fix      string
}

func (e *exam) checkLimits(context.Context) {
	if e.daemon == nil {
		e.skip(noDaemon)
		return
	}
	limits := limitsOf(e.daemon.PID)
	wanted := e.settings.Everyone()[0].MaxRunningInAll
	slices.SortStableFunc(limits, func(a, b limit) int { return cmp.Compare(a.commands, b.commands) })
	if len(limits) == 0 {
		e.skip("the daemon's cannot be read from here")
	} else if limits[0].commands >= wanted {
		e.ok(fmt.Sprintf("they allow the %d commands of tools.exec.maxRunning", wanted))
	}
	for _, l := range limits {
		if l.commands < wanted {
			detail := fmt.Sprintf("%s allows about %d commands, and tools.exec.maxRunning is %d",
				l.name, l.commands, wanted)
			e.warn(detail, l.fix+", or lower maxRunning")
		}
	}
}
