package tools

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/command/watch"
)

const (
	// maxPattern keeps the cost of one regexp on a large log within reason.
	maxPattern = 4096
	// stateChars is about what a command's state takes of a text.
	stateChars = 200
)

// conditionOf checks what a call waits for. The caller adds the deadline.
func conditionOf(call *api.Call, until wire.Until) (condition watch.Condition, err error) {
	condition = watch.Condition{Prompts: true, Session: string(call.Session), Quiet: clamp(until.QuietMs, 0, limitsOf(call).maxWait)}
	if until.Port != nil {
		if condition.Port = *until.Port; condition.Port < 1 || condition.Port > math.MaxUint16 {
			return condition, invalid("untilPort must be from 1 to 65535, not %d", condition.Port)
		}
		if runtime.GOOS != "linux" {
			return condition, invalid("untilPort works on Linux only; use until with a line that the server prints")
		}
	}
	condition.Pattern, err = compile("until", until.Pattern)
	return condition, err
}

// compile returns nil for no pattern.
func compile(argument, pattern string) (*regexp.Regexp, error) {
	if pattern == "" {
		return nil, nil
	}
	if len(pattern) > maxPattern {
		return nil, invalid("%s is longer than %d bytes", argument, maxPattern)
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, invalid("%s is not an RE2 regexp: %v", argument, err)
	}
	return compiled, nil
}

// waitTime returns the time that a process call asks to wait.
func waitTime(in wire.Process, byDefault, most time.Duration) time.Duration {
	switch {
	case in.TimeoutSeconds != nil:
		return clamp(int64(min(*in.TimeoutSeconds, most.Seconds())*1000), 0, most)
	case in.Timeout != nil:
		return clamp(*in.Timeout, 0, most)
	}
	return byDefault
}

// processCondition is conditionOf for the process tool, with its deadline.
func processCondition(call *api.Call, in wire.Process) (watch.Condition, error) {
	condition, err := conditionOf(call, in.Until)
	limits := limitsOf(call)
	condition.Deadline = call.Began.Add(waitTime(in, limits.defaultWait, limits.maxWait))
	return condition, err
}

func (t *Tools) wait(ctx context.Context, call *api.Call, in wire.Process) (*api.Answer, error) {
	condition, err := processCondition(call, in)
	if err != nil {
		return nil, err
	}
	jobs, err := t.named(call, in)
	if err != nil {
		return nil, err
	}
	outcomes, err := t.waitFor(ctx, jobs, in.All, func(j *job.Job) watch.Condition {
		unread := condition
		unread.From = j.Position(string(call.Session)).Shown
		unread.Resumes = true
		return unread
	})
	if err != nil {
		return nil, err
	}
	if in.All {
		return t.drainAll(ctx, call, jobs, outcomes)
	}
	first := max(slices.IndexFunc(outcomes, isReady), 0)
	answer, err := t.drain(ctx, call, jobs[first], outcomes[first], limitsOf(call).resultChars)
	if others := slices.Delete(jobs, first, first+1); err == nil && len(others) > 0 {
		answer.Note("[Not yet reported: " + mention(others) + ".]")
	}
	return answer, err
}

func isReady(outcome watch.Outcome) bool {
	return outcome.Waited != "" && outcome.Waited != drover.WaitedTimeout
}

// waitFor waits for all of the commands or for the first. Those that it gave up on have no outcome.
func (t *Tools) waitFor(ctx context.Context, jobs []*job.Job, all bool, condition func(*job.Job) watch.Condition) ([]watch.Outcome, error) {
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	outcomes := make([]watch.Outcome, len(jobs))
	var waits sync.WaitGroup
	for i, j := range jobs {
		waits.Go(func() {
			outcome, err := t.watcher.Wait(waiting, j, condition(j))
			if outcomes[i] = outcome; err != nil || isReady(outcome) && !all {
				stop(err)
			}
		})
	}
	waits.Wait()
	if err := context.Cause(waiting); err != nil && (all || !slices.ContainsFunc(outcomes, isReady)) {
		return nil, err
	}
	return outcomes, nil
}

// drainAll answers for every command, within one budget.
func (t *Tools) drainAll(ctx context.Context, call *api.Call, jobs []*job.Job, outcomes []watch.Outcome) (*api.Answer, error) {
	answers := make([]*api.Answer, len(jobs))
	for i, j := range jobs {
		var err error
		if answers[i], err = t.drain(ctx, call, j, outcomes[i], Share(call, len(jobs))); err != nil {
			return nil, err
		}
	}
	return Combine(answers), nil
}

// Combine makes one answer of those about several commands.
func Combine(answers []*api.Answer) *api.Answer {
	var (
		combined api.Answer
		texts    []string
		results  []drover.Result
	)
	for _, answer := range answers {
		texts, results = append(texts, answer.Text), append(results, answer.Details.(drover.Result))
		combined.Extras.Warnings = append(combined.Extras.Warnings, answer.Extras.Warnings...)
	}
	combined.Text, combined.Details = strings.Join(texts, "\n\n"), Summarise(results)
	return &combined
}

// Summarise lists results under the one that matters most: the first that is
// not ready, else the first that did not succeed.
func Summarise(results []drover.Result) drover.Result {
	chief := slices.IndexFunc(results, func(r drover.Result) bool { return r.Waited == drover.WaitedTimeout })
	if chief < 0 {
		chief = slices.IndexFunc(results, func(r drover.Result) bool { return r.ExitCode == nil || *r.ExitCode != 0 })
	}
	summary := results[max(chief, 0)]
	summary.Results = results
	return summary
}

func (t *Tools) await(ctx context.Context, call *api.Call, in wire.Await) (none drover.Result, err error) {
	condition, err := conditionOf(call, in.Until)
	if err := cmp.Or(call.PermitOversight(wire.ProcessTool), err); err != nil {
		return none, err
	}
	const forever = 100 * 365 * 24 * time.Hour
	condition.Prompts, condition.Deadline = false, call.Began.Add(cmp.Or(clamp(in.TimeoutMs, 0, forever), forever))
	jobs, err := t.named(call, wire.Process{Action: wire.AwaitExec, SessionIDs: in.SessionIDs})
	if err != nil {
		return none, err
	}
	onlooker := onlookerOf(call, in.Pattern)
	outcomes, err := t.waitFor(ctx, jobs, true, func(j *job.Job) watch.Condition {
		unmatched := condition
		unmatched.From = j.Position(onlooker).Shown
		return unmatched
	})
	if err != nil {
		return none, err
	}
	results := make([]drover.Result, len(jobs))
	for i, j := range jobs {
		results[i] = *finalResult(call, j, j.Snapshot())
		results[i].Waited = outcomes[i].Waited
	}
	summary := Summarise(results)
	if summary.Waited != drover.WaitedTimeout { // else the caller will want the same matches again
		for i, j := range jobs {
			passMatch(call, j, onlooker, outcomes[i])
		}
	}
	return summary, nil
}

// onlookerOf names the reader that an await with a pattern is. An await shows no output, so its match
// must not be used up for the session's other calls, nor for another pattern.
func onlookerOf(call *api.Call, pattern string) string {
	return fmt.Sprintf("until %.8x", sha256.Sum256([]byte(string(call.Session)+"\x00"+pattern)))
}

// passMatch makes an onlooker's next wait start after the output in which this one has matched.
func passMatch(call *api.Call, j *job.Job, onlooker string, outcome watch.Outcome) {
	if outcome.Waited != drover.WaitedMatch {
		return
	}
	answered, _ := j.Advance(onlooker, func(job.Snapshot, job.Position) (job.Position, error) {
		return job.Position{Shown: outcome.Searched}, nil
	})
	if answered != nil {
		call.AfterReceipt(answered)
	}
}
