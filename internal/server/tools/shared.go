package tools

import (
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/keeper/protocol"
)

// The fleet uses these too, so that commands on other nodes get the same waits and the same details.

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
