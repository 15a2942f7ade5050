package e2e

import (
	"testing"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/keeper/jobdir"
)

func TestAKeyReturnsTheFirstCommandUntilThatIsCleared(t *testing.T) {
	t.Parallel()
	for how, arguments := range map[string]obj{"foreground": {"key": "k"}, "background": {"key": "k", "background": true}} {
		t.Run(how, func(t *testing.T) {
			b := newLedgerBox(t)
			m := b.mcp()
			const command = "echo x >>runs; echo out; exit 3"
			id := m.exec(command, arguments).ID
			m.finish(id)
			for range 2 {
				again := m.exec("echo y >>runs", arguments)
				equal(t, "the command", again.ID, id)
				equal(t, "its code", again.code(), 3)
				equal(t, "its output", again.Aggregated, "out\n")
				contains(t, again.Text, "Nothing new was started")
				b.crash()
			}
			equal(t, "the runs", b.read("runs"), "x\n")

			other := b.mcp("--session", "agent:main:other")
			other.finish(other.exec(command, arguments).ID)
			equal(t, "the runs with another session's", b.read("runs"), "x\nx\n")
			m.process("clear", id)
			m.finish(m.exec(command, arguments).ID)
			equal(t, "the runs after clear", b.read("runs"), "x\nx\nx\n")
		})
	}
}

func TestConcurrentCallsWithAKeyShareOneCommandAcrossACrash(t *testing.T) {
	b := newLedgerBox(t)
	b.configure(`{tools: {exec: {maxRunning: 1}}}`)
	clients := []*mcpClient{b.mcp(), b.mcp()}
	hold, release := b.hold()
	var calls []int
	for i := range 10 {
		calls = append(calls, clients[i%2].begin("exec", obj{"command": "echo $$ >pid; echo x >>runs; " + hold + "; echo out", "key": "k", "yieldMs": 120_000}))
	}
	b.pidIn("pid")
	b.crash()
	release()
	for i, call := range calls {
		equal(t, "the output", clients[i%2].result(call).Aggregated, "out\n")
	}
	equal(t, "the runs", b.read("runs"), "x\n")
}

func TestCancellingASecondCallWithAKeyLeavesTheFirstsCommand(t *testing.T) {
	b := newLedgerBox(t)
	m := b.mcp()
	hold, release := b.hold()
	first := m.begin("exec", obj{"command": "echo $$ >pid; " + hold + "; echo out", "key": "k", "yieldMs": 120_000})
	b.pidIn("pid")
	second := m.send("tools/call", obj{
		"name": "exec", "arguments": obj{"command": "true", "key": "k", "yieldMs": 120_000}, "_meta": obj{"progressToken": 1},
	})
	m.next(m.unsolicited) // progress: it is waiting
	m.cancel(second)
	m.exec("sleep 0.2") // time for a wrong stop to land
	release()
	r := m.result(first)
	equal(t, "the status", r.Status, drover.Completed)
	equal(t, "the output", r.Aggregated, "out\n")
}

func TestAKeyExpiresWithItsCommand(t *testing.T) {
	b := newLedgerBox(t)
	m := b.mcp()
	id := m.exec("echo x >>runs", obj{"key": "k"}).ID
	eventually(t, "its ending to be marked as read", func() bool {
		marks, _ := jobdir.ReadMarks(b.dir().Job(id))
		return marks.EndingRead
	})
	b.stopDaemon()
	b.backdate(id, time.Hour)
	m.exec("echo x >>runs", obj{"key": "k"})
	equal(t, "the runs", b.read("runs"), "x\nx\n")
}
