package tools

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/command/output"
	"github.com/drover/drover/internal/keeper/protocol"
)

const (
	// maxInspected is above the rows that fit on a screen.
	maxInspected = 128
	// overviewChars is how much of its text a row has unless it is inspected, and how much of its tail if it is.
	overviewChars = 300
)

// overview lists from memory. Only the commands that are inspected cost a read of a log and a keeper's time.
func (t *Tools) overview(ctx context.Context, call *api.Call, in wire.Overview) (list drover.List, err error) {
	if err := call.PermitOversight(wire.ProcessTool); err != nil {
		return list, err
	} else if len(in.Inspect) > maxInspected {
		return list, invalid("inspect has %d commands; the limit is %d", len(in.Inspect), maxInspected)
	}
	all := t.visible(call)
	relevant := map[*job.Job]bool{}
	for _, j := range mostRelevant(all, ListLimit(in.Limit)) {
		relevant[j] = true
	}

	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	var inspections errgroup.Group
	inspections.SetLimit(listProbes)
	rows, n := make([]drover.Job, len(all)), 0
	for _, j := range all {
		switch row := &rows[n]; {
		case slices.Contains(in.Inspect, j.ID):
			inspections.Go(func() error {
				*row = inspect(ctx, call, j)
				return nil
			})
		case relevant[j]:
			*row = overviewRow(call, j, j.Snapshot(), protocol.Sample{})
		default:
			continue
		}
		n++
	}
	err = inspections.Wait()
	return drover.List{Jobs: rows[:n], Omitted: len(all) - n}, err
}

func overviewRow(call *api.Call, j *job.Job, s job.Snapshot, sample protocol.Sample) drover.Job {
	row := describe(j, s, sample, call.Settings.InputWaitIdle, time.Now())
	row.Command, row.Owner, row.Workspace = cut(j.Command, overviewChars), j.Session, j.Rights.Workspace
	if s.Ended() && !s.Done() {
		row.Status = drover.Lingering
	}
	return row
}

func inspect(ctx context.Context, call *api.Call, j *job.Job) drover.Job {
	sample, _ := j.ProbePorts(ctx) // if its keeper does not say, nothing is known
	s := j.Snapshot()
	log := s.OpenLog()
	defer log.Close()
	row := overviewRow(call, j, s, sample)
	row.Command, row.Ports = j.Command, sample.Ports
	row.Tail, _ = output.Tail(log, overviewChars, !s.Done()) // one damaged log must not hide the list
	return row
}
