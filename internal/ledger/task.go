package ledger

import (
	"github.com/google/uuid"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api/sessionkey"
)

// The values of a task's Runtime.
const (
	RuntimeCLI      = "cli"
	RuntimeSubagent = "subagent"
	RuntimeACP      = "acp"
	RuntimeCron     = "cron"
)

// The Kind of a background command's task, and that of a hosted run's.
const (
	KindExec  = "exec"
	KindAgent = "agent"
)

// The values of a task's DeliveryStatus.
const (
	DeliveryPending       = "pending"
	DeliveryQueued        = "session_queued"
	Delivered             = "delivered"
	DeliveryFailed        = "failed"
	DeliveryParentMissing = "parent_missing"
	DeliveryNotApplicable = "not_applicable"
)

// TaskID returns the id of a run's task. It is derived, so a ledger that is rebuilt has the same ids.
func TaskID(runID string) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte("drover:task:"+runID)).String()
}

// NewTask returns a queued task that a session has asked for itself, and whose end is not announced.
func NewTask(runtime, kind, runID string, owner sessionkey.Key, at drover.Instant) drover.Task {
	return drover.Task{
		ID:                  TaskID(runID),
		RunID:               runID,
		Runtime:             runtime,
		Kind:                kind,
		OwnerKey:            string(owner),
		RequesterSessionKey: string(owner),
		AgentID:             owner.Agent(),
		RequesterAgentID:    owner.Agent(),
		ScopeKind:           "session",
		Status:              drover.TaskQueued,
		DeliveryStatus:      DeliveryNotApplicable,
		NotifyPolicy:        "silent",
		CreatedAt:           at,
		LastEventAt:         at,
	}
}

// RunStatus returns the status of a run, given that of its task.
func RunStatus(status drover.TaskStatus) drover.RunStatus {
	switch status {
	case drover.TaskQueued:
		return drover.RunAccepted
	case drover.TaskRunning:
		return drover.RunRunning
	case drover.TaskSucceeded:
		return drover.RunOK
	default:
		return drover.RunError
	}
}
