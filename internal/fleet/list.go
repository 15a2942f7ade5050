package fleet

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/fleet/bus"
)

// maxInspected is how many of a node's newest commands get their tails and ports, if the caller names none.
const maxInspected = 32

// listed is a row of a list, with its job.
type listed struct {
	row *drover.Job
	job *remoteJob
}

// Refresh implements command.Fleet. It asks each node once, and all of them at the same time.
func (f *Fleet) Refresh(ctx context.Context, call *api.Call, rows []*drover.Job, inspected []string) {
	byWorker := map[bus.Address][]listed{}
	for _, row := range rows {
		j := f.remoteJobs.get(row.ID)
		if j == nil {
			continue
		}
		r := j.load()
		mayHaveNews := inspected == nil || !r.isDone() || slices.Contains(inspected, r.ID)
		if r.hasJob() && mayHaveNews {
			byWorker[r.Worker] = append(byWorker[r.Worker], listed{row: row, job: j})
		}
	}
	var asks sync.WaitGroup
	for worker, items := range byWorker {
		asks.Go(func() { f.refreshFrom(ctx, call, worker, items, inspected) })
	}
	asks.Wait()
}

// refreshFrom replaces rows by their worker's own, or marks them as unreachable.
func (f *Fleet) refreshFrom(
	ctx context.Context, call *api.Call, worker bus.Address, items []listed, inspected []string,
) {
	arguments := wire.Overview{Limit: len(items)}
	for _, item := range items {
		if inspected == nil && len(arguments.Inspect) < maxInspected || slices.Contains(inspected, item.row.ID) {
			arguments.Inspect = append(arguments.Inspect, item.row.ID)
		}
	}
	fresh, err := f.askForRows(ctx, call, worker, arguments)
	if isRefusal(err) || ctx.Err() != nil {
		return
	}
	for _, item := range items {
		j := item.job
		reachChanged := (err == nil) != (j.trouble() == nil)
		if reachChanged && !j.load().hasEnded() {
			j.setTrouble(err)
			j.poke()
		}
		row, isFresh := fresh[item.row.ID]
		if !isFresh {
			row = j.details()
		} else if row.EndedAt != 0 && len(row.Lingering) == 0 && j.load().lingers() {
			_ = j.change((*record).dropLingering) // if the disk refuses, the next list tries again
		}
		item.replace(call, row, slices.Contains(inspected, row.ID))
	}
}

// askForRows returns a worker's rows by id.
func (f *Fleet) askForRows(
	ctx context.Context, call *api.Call, worker bus.Address, arguments wire.Overview,
) (map[string]drover.Job, error) {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	question := forwarded{Operation: wire.ListCommands, Arguments: encode(arguments), Caller: callerOf(call)}
	answer, err := f.ask(ctx, worker, request{Call: &question})
	if err != nil && !isRefusal(err) && ctx.Err() != nil {
		err = bus.ErrSilent
	}
	var list drover.List
	_ = json.Unmarshal(answer.Result, &list) // without a list, the rows stay as they are known
	rows := map[string]drover.Job{}
	for _, row := range list.Jobs {
		rows[row.ID] = row
	}
	return rows, err
}

// replace puts a newer row in the list. It keeps the fields that a worker knows only in its own terms.
func (l listed) replace(call *api.Call, row drover.Job, isInspected bool) {
	row.Node = l.row.Node
	row.Owner = l.row.Owner
	row.Workspace = l.row.Workspace
	row.Command = l.row.Command
	if isInspected {
		row.Command = l.job.load().Command
	}
	if row.Tail != "" {
		row.Tail = l.job.secretsFor(call.Env).Text(row.Tail)
	}
	*l.row = asListed(row)
}
