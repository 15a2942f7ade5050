package e2e

import (
	"testing"

	"github.com/drover/drover"
)

func TestABuildWithNoDeadlineWakesItsConversation(t *testing.T) {
	b := newLedgerBox(t)
	hold, release := b.hold()
	b.mcp("--agent", "main").start(hold+"; echo broken; exit 2", obj{"timeout": 0}, inConversation("one"))
	waiting := b.waitingHook("one")
	release()
	contains(t, (<-waiting).stderr, "broken")
}

func TestWhatUntilSawReadyIsAService(t *testing.T) {
	b := newLedgerBox(t)
	m := b.mcp("--agent", "main")
	hold, release := b.hold()
	server := m.start("echo Serving; "+hold+"; echo crashed; exit 1", inConversation("one"))
	limited := m.start("echo Serving; sleep 600", obj{"timeout": 600}, inConversation("one"))
	for _, id := range []string{server, limited} {
		m.tool("process", obj{"action": "wait", "sessionId": id, "until": "Serving"}, inConversation("one"))
		task, err := b.op.Task(b.ctx(), "exec:"+id)
		must(t, err)
		equal(t, "its task is a service", task.Service, true)
	}
	list, err := b.op.List(b.ctx(), 0)
	must(t, err)
	equal(t, "the commands", len(list.Jobs), 2)
	for _, j := range list.Jobs {
		equal(t, "keeps its deadline", j.DeadlineAt != 0, j.ID == limited)
	}

	equal(t, "the hook of `claude -p`", <-b.stops("one"), ran{})
	b.env = append(b.env, "CLAUDE_CODE_SESSION_ATTENDED=1")
	waiting := b.waitingHook("one")
	release()
	contains(t, (<-waiting).stderr, "crashed")
}

func TestTheOwnerHearsOfAStopUnlessItAskedForIt(t *testing.T) {
	b := newLedgerBox(t)
	for way, stop := range map[string]func(by *drover.Client, id string) error{
		"kill": func(by *drover.Client, id string) error {
			_, err := by.Kill(b.ctx(), id)
			return err
		},
		"remove": func(by *drover.Client, id string) error {
			_, err := by.Remove(b.ctx(), id)
			return err
		},
		"cancel": func(by *drover.Client, id string) error {
			_, err := by.CancelTask(b.ctx(), "exec:"+id)
			return err
		},
	} {
		owner := b.as(way)
		own, other := b.spawn(way, "sleep 600"), b.spawn(way, "sleep 600")
		must(t, stop(owner, own))
		must(t, stop(b.op, other))
		eventually(t, "both ends", func() bool { return b.task(own).Status.Ended() && b.task(other).Status.Ended() })
		notices, err := owner.Notices(b.ctx(), 0)
		must(t, err)
		if len(notices) != 1 {
			t.Fatalf("after %s the notices are %v", way, notices)
		}
		contains(t, notices[0].Text, other, "killed on request")
	}
}
