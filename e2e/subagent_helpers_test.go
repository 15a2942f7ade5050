package e2e

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/testing/fakemodel"
)

// awaited is the argument with which a call waits for its child.
var awaited = obj{"timeoutSeconds": patience.Seconds()}

// spawned is the result of sessions_spawn or sessions_send.
type spawned struct {
	drover.Subagent
	text    string
	notices []drover.Notice
}

func (m *mcpClient) spawn(script string, more ...obj) spawned {
	m.t.Helper()
	return m.spawned(m.tool("sessions_spawn", obj{"task": script}, more...))
}

func (m *mcpClient) spawned(r result) spawned {
	m.t.Helper()
	if r.Refused {
		m.t.Fatalf("the call was refused: %s", r.Text)
	}
	child := spawned{text: r.Text, notices: r.Notices}
	must(m.t, json.Unmarshal(r.Details, &child.Subagent))
	return child
}

// runsIn returns the runs in a result of subagents, each as label:status:reply.
func (m *mcpClient) runsIn(r result) string {
	m.t.Helper()
	var details struct{ Runs []drover.Subagent }
	must(m.t, json.Unmarshal(r.Details, &details))
	var runs []string
	for _, run := range details.Runs {
		runs = append(runs, fmt.Sprintf("%s:%s:%.10s", run.Label, run.Status, run.Reply))
	}
	return spaced(runs...)
}

// useDrover returns a script's line that calls one of drover's tools.
func useDrover(tool string, arguments obj) string {
	return fakemodel.Use("mcp__drover__"+tool, arguments)
}

func inBackground(command string) string {
	return useDrover("exec", obj{"command": command, "background": true})
}

// ownedBy returns a session's tasks of one kind, newest first.
func (b *hostedBox) ownedBy(session, kind string) (tasks []drover.Task) {
	b.t.Helper()
	page, err := b.op.Tasks(b.ctx(), drover.TaskFilter{SessionKey: session, Limit: 1000})
	must(b.t, err)
	for _, task := range page.Tasks {
		if task.Kind == kind {
			tasks = append(tasks, task)
		}
	}
	return tasks
}

// awaitHolding waits until a child has answered, and is kept only by its background work.
func (b *hostedBox) awaitHolding(runID string) {
	b.t.Helper()
	eventually(b.t, "the child to wait for its work", func() bool {
		task := b.taskOfRun(runID)
		if task.Status.Ended() {
			b.t.Fatalf("the child has ended: %+v", task)
		}
		return strings.HasPrefix(task.ProgressSummary, "Waiting")
	})
}

func (b *hostedBox) awaitDelivery(runID, status string) {
	b.t.Helper()
	eventually(b.t, "the delivery to be "+status, func() bool { return b.taskOfRun(runID).DeliveryStatus == status })
}

// announcementOf waits for a child's end, and returns its notice, which must be the only one of its requester.
func (b *hostedBox) announcementOf(runID string) drover.Notice {
	b.t.Helper()
	b.outcome(runID)
	task := b.taskOfRun(runID)
	notices, err := b.as(task.OwnerKey).Notices(b.ctx(), 0)
	if must(b.t, err); len(notices) != 1 || notices[0].TaskID != task.ID {
		b.t.Fatalf("the notices are %+v", notices)
	}
	return notices[0]
}

// promptsOf returns what a session has been told.
func (b *hostedBox) promptsOf(session string) (prompts []string) {
	b.t.Helper()
	messages, err := b.op.SessionHistory(b.ctx(), session, 1000)
	must(b.t, err)
	for _, message := range messages {
		if message.Role == drover.RoleUser {
			prompts = append(prompts, message.Text)
		}
	}
	return prompts
}
