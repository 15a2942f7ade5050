package daemon

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/drover/drover/internal/ledger/store"
	"github.com/drover/drover/internal/sys/limits"
)

// jailsOfWaitingWork selects the callers' jails of all that a daemon starts unasked:
// schedules, the turns of hosted agents, and commands that wait for approval.
const jailsOfWaitingWork = `
	SELECT DISTINCT body -> '$.limits.jail' AS jail FROM (
		SELECT body FROM schedules WHERE next_at IS NOT NULL OR running
		UNION ALL SELECT body FROM sessions WHERE key IN (SELECT session FROM runs WHERE ended_at IS NULL)
		UNION ALL SELECT body FROM deferred_commands
	) WHERE jail IS NOT NULL`

// checkWaitingWorkIsNotOutside keeps a daemon that a jailed caller starts from running other people's work in that
// jail. A daemon that somebody runs on purpose may, since that is how a home moves into a container.
func (d *daemon) checkWaitingWorkIsNotOutside() error {
	if d.options.Listening == nil || len(d.jail) == 0 {
		return nil
	}
	jails, err := store.Read(d.store, func(q store.Querier) ([]string, error) {
		return store.All(q, func(jail *string) []any { return []any{jail} }, jailsOfWaitingWork)
	})
	if err != nil {
		return err
	}
	for _, text := range jails {
		var theirs limits.Jail
		if err := json.Unmarshal([]byte(text), &theirs); err != nil {
			return err
		}
		if names := d.jail.Beyond(theirs); len(names) > 0 {
			return fmt.Errorf("cannot start the daemon in this sandbox or container (it has its own %s), since %s has "+
				"schedules or other waiting work from outside it; run the command directly, give drover a home of its "+
				"own here with DROVER_HOME, or start the daemon outside", strings.Join(names, ", "), d.home)
		}
	}
	return nil
}
