package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/command/output"
	"github.com/drover/drover/internal/fleet/bus"
	"github.com/drover/drover/internal/server/tools"
)

// rowChars is how much of its command and its tail a row has.
const rowChars = 300

func (f *Fleet) list(ctx context.Context, call *api.Call, in wire.Process, here api.Handler[wire.Process]) (*api.Answer, error) {
	result, err := here(ctx, call, in, nil)
	if err != nil {
		return nil, err
	}
	list := f.withRemoteJobs(ctx, call, tools.Listed(result.(*api.Answer)), int(in.Limit), nil)
	return tools.Listing(call, list), nil
}

func (f *Fleet) overview(here api.Handler[wire.Overview]) api.Handler[wire.Overview] {
	return func(ctx context.Context, call *api.Call, in wire.Overview, send func(any) error) (any, error) {
		result, err := here(ctx, call, in, send)
		if err != nil || call.Guest != nil {
			return result, err
		}
		return f.withRemoteJobs(ctx, call, result.(drover.List), in.Limit, append([]string{}, in.Inspect...)), nil
	}
}

// withRemoteJobs adds the commands on other nodes to a list. Those that are inspected
// have their tails and ports; with nil, that is the newest of each node.
func (f *Fleet) withRemoteJobs(ctx context.Context, call *api.Call, list drover.List, limit int, inspected []string) drover.List {
	remoteJobs := map[string]*remoteJob{}
	for _, e := range f.remoteJobs.where(func(r *record) bool { return r.isVisibleTo(call) && (r.Listed || call.Operator) }) {
		remoteJobs[e.load().ID] = e
	}
	if len(remoteJobs) == 0 {
		return list
	}
	rows := slices.DeleteFunc(list.Jobs, func(row drover.Job) bool { return remoteJobs[row.ID] != nil }) // this node is its own worker
	for _, e := range remoteJobs {
		rows = append(rows, e.listRow(e.row()))
	}
	slices.SortStableFunc(rows, func(a, b drover.Job) int {
		return cmp.Or(cmp.Compare(b.StartedAt, a.StartedAt), cmp.Compare(a.ID, b.ID))
	})
	list.Jobs = mostRelevant(rows, tools.ListLimit(limit), inspected)
	list.Omitted += len(rows) - len(list.Jobs)

	byWorker := map[bus.Address][]*drover.Job{}
	for i, row := range list.Jobs {
		if e := remoteJobs[row.ID]; e != nil && e.load().hasJob() && (inspected == nil || !isFinished(row) || slices.Contains(inspected, row.ID)) {
			byWorker[e.load().Worker] = append(byWorker[e.load().Worker], &list.Jobs[i])
		}
	}
	var asks sync.WaitGroup
	for worker, rows := range byWorker {
		asks.Go(func() { f.refresh(ctx, call, worker, rows, remoteJobs, inspected) })
	}
	asks.Wait()
	return list
}

func (e *remoteJob) listRow(row drover.Job) drover.Job {
	r := e.load()
	row.Node, row.Owner, row.Workspace = r.node(), r.Session, r.Rights.Workspace
	if row.Command, _ = output.Cut(r.Command, rowChars); len(row.Lingering) > 0 {
		row.Status = drover.Lingering
	}
	return row
}

func isFinished(row drover.Job) bool { return row.EndedAt != 0 && row.Status != drover.Lingering }

// mostRelevant keeps the inspected and at most limit more, in order, and drops finished ones first.
func mostRelevant(rows []drover.Job, limit int, inspected []string) (kept []drover.Job) {
	finished := limit
	for _, row := range rows {
		if !isFinished(row) {
			finished--
		}
	}
	for _, row := range rows {
		fits := limit > 0 && (!isFinished(row) || finished > 0)
		if fits {
			if limit--; isFinished(row) {
				finished--
			}
		}
		if fits || slices.Contains(inspected, row.ID) {
			kept = append(kept, row)
		}
	}
	return kept
}

// refresh replaces rows by their worker's own, or marks them as unreachable.
func (f *Fleet) refresh(ctx context.Context, call *api.Call, worker bus.Address, rows []*drover.Job, remoteJobs map[string]*remoteJob, inspected []string) {
	waiting, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	const inspections = 32
	arguments := wire.Overview{Limit: len(rows)}
	for _, row := range rows {
		if inspected == nil && len(arguments.Inspect) < inspections || slices.Contains(inspected, row.ID) {
			arguments.Inspect = append(arguments.Inspect, row.ID)
		}
	}
	answer, err := f.ask(waiting, worker, request{Call: &forwarded{Operation: wire.ListCommands, Arguments: encode((arguments)), Caller: callerOf(call)}})
	if _, isRefusal := errors.AsType[*wire.Refusal](err); isRefusal || ctx.Err() != nil {
		return
	} else if waiting.Err() != nil {
		err = bus.ErrSilent
	}
	var theirs drover.List
	_ = json.Unmarshal(answer.Result, &theirs) // then the rows stay as they are known
	fresh := map[string]drover.Job{}
	for _, row := range theirs.Jobs {
		fresh[row.ID] = row
	}
	for _, row := range rows {
		e := remoteJobs[row.ID]
		if !e.load().hasEnded() && (err == nil) != (e.trouble() == nil) {
			e.setTrouble(err)
			e.poke()
		}
		known, ok := fresh[row.ID]
		if !ok {
			known = e.row()
		} else if known.Tail != "" {
			known.Tail = e.secretsFor(call.Env).Text(known.Tail)
		}
		if *row = e.listRow(known); slices.Contains(inspected, row.ID) {
			row.Command = e.load().Command
		}
		if known.Tail = ""; isFinished(known) && e.load().lingers() {
			_ = e.change(func(r *record) { r.Status.Job = &known }) // that is not stored, so it cannot fail
		}
	}
}
