package tools

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/command/shell"
)

const (
	defaultListed, maxListed = 200, 20_000
	// minRowChars is the least of its command and of its tail that a row keeps.
	minRowChars = 100
	// listProbes is how many keepers are asked at once, and listTimeout for how long in all.
	listProbes  = 8
	listTimeout = 2 * time.Second
)

type listDetails struct {
	Status drover.Status `json:"status"`
	drover.List
}

// visible returns the sessions that a caller sees, newest first. A person also
// sees the foreground commands that agents are waiting for.
func (t *Tools) visible(call *api.Call) []*job.Job {
	return slices.DeleteFunc(t.jobs.List(), func(j *job.Job) bool {
		return !call.Sees(j.Session) || !call.Operator && !j.Snapshot().Listed
	})
}

func (t *Tools) list(ctx context.Context, call *api.Call, in wire.Process) (*api.Answer, error) {
	all := t.visible(call)
	jobs := mostRelevant(all, ListLimit(int(in.Limit)))
	budget := limitsOf(call).resultChars
	rowChars := min(max(budget/2/max(len(jobs), 1), minRowChars), tailChars)

	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	list := drover.List{Jobs: make([]drover.Job, len(jobs)), Omitted: len(all) - len(jobs)}
	var rows errgroup.Group
	rows.SetLimit(listProbes)
	for i, j := range jobs {
		rows.Go(func() error {
			list.Jobs[i] = t.row(ctx, call, j, rowChars)
			return nil
		})
	}
	err := rows.Wait()
	return Listing(call, list), err
}

// mostRelevant keeps at most limit jobs, in order, and drops finished ones first.
func mostRelevant(jobs []*job.Job, limit int) []*job.Job {
	kept := slices.Clone(jobs)
	for i, excess := len(kept)-1, len(kept)-limit; i >= 0 && excess > 0; i-- {
		if kept[i].Snapshot().Done() {
			kept[i], excess = nil, excess-1
		}
	}
	kept = slices.DeleteFunc(kept, func(j *job.Job) bool { return j == nil })
	return kept[:min(len(kept), limit)]
}

func (t *Tools) row(ctx context.Context, call *api.Call, j *job.Job, chars int) drover.Job {
	view := t.current(ctx, call, j)
	defer view.close()
	_ = view.loadTail(chars) // one damaged log must not hide the list; reading it says what is wrong
	row := view.result.Job
	row.Command, row.Owner = cut(j.Command, chars), j.Session
	if view.snapshot.Ended() && view.live() {
		row.Status = drover.Lingering
	}
	return row
}

func listText(list drover.List, budget int) string {
	const commandChars = 80
	if len(list.Jobs) == 0 {
		return "No sessions."
	}
	var lines []string
	for _, row := range list.Jobs {
		state := string(row.Status)
		switch {
		case row.ExitCode != nil && !row.TimedOut:
			state += fmt.Sprintf(" (code %d)", *row.ExitCode)
		case row.FailureKind != "":
			state += " (" + sentences(row.FailureKind, row.ExitSignal) + ")"
		case row.BlockedOnInput != nil && *row.BlockedOnInput:
			state += " (waiting for input)"
		}
		if row.Node != "" {
			state += " on " + row.Node
		}
		command := cut(strings.Join(strings.Fields(row.Command), " "), commandChars)
		line := fmt.Sprintf("%s  %s  %s  %s", row.ID, state, span(row.RuntimeMs), command)
		if budget -= utf8.RuneCountInString(line) + 1; budget < 0 {
			break
		}
		lines = append(lines, line)
	}
	if omitted := list.Omitted + len(list.Jobs) - len(lines); omitted > 0 {
		lines = append(lines, fmt.Sprintf("[%d more sessions are left out.]", omitted))
	}
	return strings.Join(lines, "\n")
}

// mention names a few commands in one line.
func mention(jobs []*job.Job) string {
	const shown = 10
	var names []string
	for _, j := range jobs[:min(len(jobs), shown)] {
		names = append(names, fmt.Sprintf("%s (%s)", j.ID, shell.Name(j.Command)))
	}
	if len(jobs) > shown {
		names = append(names, fmt.Sprintf("%d more", len(jobs)-shown))
	}
	return strings.Join(names, ", ")
}
