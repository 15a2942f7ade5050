package tools

import (
	"cmp"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/keeper/protocol"
)

// This is what a fleet needs, to give commands on other nodes the same rules and results.

// Describe gives a command's details, less its output.
func Describe(j *job.Job, s job.Snapshot) drover.Job {
	const never = 1<<63 - 1
	return describe(j, s, protocol.Sample{}, never, time.Now())
}

// DescribeUnrun adds the ending to the details of a command that has had no keeper.
func DescribeUnrun(details drover.Job, exit *jobdir.Exit) drover.Job {
	describeEnding(&details, job.Snapshot{State: jobdir.State{Exit: exit}})
	return details
}

// YieldAt is when exec stops waiting. It is zero for a caller that has no process tool.
func YieldAt(call *api.Call, args wire.Exec) time.Time {
	switch {
	case isSynchronous(call.Settings):
		return time.Time{}
	case args.Background && args.Until == (wire.Until{}):
		return call.Began
	}
	return call.Began.Add(yield(call, args))
}

// WaitEnd is when process wait gives up.
func WaitEnd(call *api.Call, in wire.Process) time.Time {
	limits := limitsOf(call)
	return call.Began.Add(waitTime(in, limits.defaultWait, limits.maxWait))
}

// Share is the characters of output that each of n commands has in one result.
func Share(call *api.Call, n int) int {
	const leastChars = 100
	return max(limitsOf(call).resultChars/n-stateChars, leastChars)
}

// ListLimit is how many commands a list has, if the caller asks for so many.
func ListLimit(asked int) int { return min(cmp.Or(max(asked, 0), defaultListed), maxListed) }

// Listing is the answer of process list.
func Listing(call *api.Call, list drover.List) *api.Answer {
	return &api.Answer{Text: listText(list, string(call.Session), limitsOf(call).resultChars), Details: listDetails{drover.Completed, list}}
}
