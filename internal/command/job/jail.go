package job

import (
	"fmt"
	"strings"

	"github.com/drover/drover/internal/sys/limits"
)

// checkJail refuses work that a jailed caller left with an earlier daemon, if it would now run outside that jail.
func (m *Manager) checkJail(caller *limits.Limits) error {
	if caller == nil {
		return nil
	}
	if names := caller.Jail.Beyond(m.jail); len(names) > 0 {
		return fmt.Errorf("this was asked for in a sandbox or container with its own %s, "+
			"and the daemon is now outside that, so nothing was run; "+
			"ask for it anew from here, or give drover a home of its own there with DROVER_HOME",
			strings.Join(names, ", "))
	}
	return nil
}
