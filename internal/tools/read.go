package tools

import (
	"context"
	"fmt"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/job"
	"github.com/drover/drover/internal/output"
	"github.com/drover/drover/internal/watch"
	"github.com/drover/drover/internal/wire"
)

const (
	maxPoll = 30 * time.Second
	// maxContext bounds the lines around each match of a search.
	maxContext = 1000
)

func (t *Tools) poll(ctx context.Context, call *api.Call, j *job.Job, in wire.Process) (*api.Answer, error) {
	if in.Until != (wire.Until{}) { // what is meant is plain, and ignoring it would mislead
		return t.wait(ctx, call, in)
	}
	timeout := waitTime(in, 0, maxPoll)
	waiting, cancel := context.WithDeadline(ctx, call.Began.Add(timeout))
	defer cancel()
	polled := j.Polled(string(call.Session))
	_, _ = j.Await(waiting, func(s job.Snapshot) bool { return s.Ended() || s.Log.Size > polled })
	return t.drain(ctx, call, j, watch.Outcome{}, limitsOf(call).resultChars)
}

// drain answers with the output that is new to the session.
func (t *Tools) drain(ctx context.Context, call *api.Call, j *job.Job, outcome watch.Outcome, budget int) (*api.Answer, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	sample := outcome.Sample
	if outcome.Waited != drover.WaitedInput {
		sample = t.sample(ctx, j)
	}
	var v *view
	answered, err := j.Drain(string(call.Session), func(s job.Snapshot, from int64) (int64, error) {
		v = t.view(call, j, s, sample)
		v.budget = budget
		return v.showSince(from)
	})
	defer v.close()
	if err != nil {
		return nil, err
	}
	v.waited(outcome)
	v.usesUp(answered)
	return v.answer(), nil
}

// showSince shows the output from a byte on, and returns the byte after it.
func (v *view) showSince(from int64) (int64, error) {
	if err := v.preferScreen(); err != nil || v.result.Screen != nil {
		if shown := cut(v.body, v.budget); shown != v.body {
			v.body, v.result.Truncated = shown, true
			v.lead += " It is cut short; process screen has more."
		}
		v.result.Output = v.body
		return v.log.Size(), err
	}
	excerpt, err := output.Since(v.log, from, v.budget, v.live())
	if err != nil {
		return from, err
	}
	v.show(excerpt, "(no new output)")
	v.result.Output = excerpt.Text
	if v.snapshot.Ended() {
		whole := excerpt
		if from > 0 {
			whole, err = output.Since(v.log, 0, v.budget, v.live())
		}
		v.result.Aggregated = whole.Text
	}
	return excerpt.Next, err
}

func (t *Tools) readLog(ctx context.Context, call *api.Call, j *job.Job, in wire.Process) (*api.Answer, error) {
	pattern, err := compile("grep", in.Grep)
	if err != nil {
		return nil, err
	}
	v := t.current(ctx, call, j)
	defer v.close()
	request := output.PageRequest{Offset: in.Offset, Limit: max(in.Limit, 0), Budget: limitsOf(call).pageChars, Live: v.live()}
	var page output.Page
	if pattern == nil {
		page, err = output.ReadPage(v.log, request)
		v.lead = pageText(page)
	} else {
		var matches int
		page, matches, err = output.Grep(ctx, v.log, pattern, min(max(in.Context, 0), maxContext), request)
		v.result.Matches = &matches
		v.lead = fmt.Sprintf("Matches shown: %d, from a log of %d lines. Line N is at offset N-1.", matches, page.TotalLines)
	}
	if err != nil {
		return nil, err
	}
	v.body, v.result.Output, v.result.Truncated = page.Text, page.Text, page.Cut
	if page.Cut {
		v.result.NextOffset = &page.Next
		v.lead += fmt.Sprintf(" The page is full: nextOffset is %d.", page.Next)
	}
	return v.answer(), nil
}

func pageText(page output.Page) string {
	switch shown := page.Next - page.First; {
	case page.TotalLines == 0:
		return "No output."
	case shown <= 0:
		return fmt.Sprintf("No lines there; the log has %d.", page.TotalLines)
	case shown == page.TotalLines:
		return ""
	default:
		return fmt.Sprintf("%d of %d lines, from offset %d; offset and limit page, and grep searches.", shown, page.TotalLines, page.First)
	}
}

func (t *Tools) screen(ctx context.Context, call *api.Call, j *job.Job, _ wire.Process) (*api.Answer, error) {
	if !j.Terminal {
		return nil, wire.Refuse(wire.Conflict, "session %s has no screen, since it has no terminal (pty:true, or `drover exec -t`); read its log", j.ID)
	}
	v := t.current(ctx, call, j)
	defer v.close()
	if err := v.showScreen(); err != nil {
		return nil, err
	}
	return v.answer(), nil
}
