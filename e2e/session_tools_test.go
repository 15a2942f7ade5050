package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover/drover"
)

func TestWaitingForAndCancellingSubagents(t *testing.T) {
	b := newBox(t).hostFake("")
	m := b.mcp()
	pause, _, resume := b.pause()
	first := m.spawn(pause+"@@say one", obj{"label": "a"})
	second := m.spawn(pause+"@@say two", obj{"label": "b"})
	stuck, reached, _ := b.pause()
	third := m.spawn(stuck, obj{"label": "c"})
	reached()
	contains(t, m.tool("subagents", obj{}).Text, first.RunID, second.RunID, third.RunID+" running")
	m.tool("subagents", obj{"action": "steer"}).isRefusal(t, "list, wait or cancel")
	b.mcp("--agent", "other").tool("subagents", obj{"action": "cancel", "runIds": third.RunID}).isRefusal(t, "no run")

	resume()
	r := m.tool("subagents", obj{"action": "wait", "runIds": []string{first.RunID, first.RunID}}, awaited)
	equal(t, "the runs", m.runsIn(r), "a:ok:one")
	b.outcome(second.RunID)
	rode := len(r.Notices) // the second may have ended by then
	r = m.tool("subagents", obj{"action": "wait", "timeoutSeconds": 0.05})
	equal(t, "the rest", spaced(string(r.Status), m.runsIn(r)), "timeout "+[]string{"b:ok:two ", ""}[rode]+"c:running:")
	equal(t, "the notices", len(r.Notices), 0)

	r = m.tool("subagents", obj{"action": "cancel"})
	equal(t, "the cancelled", m.runsIn(r), "c:error:")
	contains(t, r.Text, `"c" was cancelled`)
	b.awaitEmptyInbox()
	equal(t, "what is left to wait for", m.runsIn(m.tool("subagents", obj{"action": "wait"})), "")
	equal(t, "the list", m.runsIn(m.tool("subagents", obj{"action": "list"})), "c:error: b:ok: a:ok:")
}

func TestAnswersThatDoNotFitAWaitComeAsNotices(t *testing.T) {
	b := newBox(t).hostFake(`tools: {exec: {pendingMaxOutputChars: 1000}}`)
	m := b.mcp()
	pause, _, resume := b.pause()
	for range 3 {
		m.spawn(pause + "@@big 700")
	}
	resume()
	r := m.tool("subagents", obj{"action": "wait"}, awaited)
	equal(t, "the answers", strings.Count(r.Text, strings.Repeat("x", 700)), 3)
	equal(t, "those that are notices", len(r.Notices), 2)
	b.awaitEmptyInbox()
}

func TestReadingAndMessagingSessions(t *testing.T) {
	b := newBox(t).hostFake("")
	m := b.mcp()
	b.say("peer", "@@say hello")
	b.say("agent:other:peer", "@@say private")
	child := m.spawn("the word is plover\n"+useDrover("exec", obj{"command": "seq 1000"})+"@@say counted", awaited, obj{"label": "counter"})

	list := m.tool("sessions_list", obj{})
	contains(t, list.Text, "agent:main:peer idle", child.SessionKey+` idle "counter"`)
	omits(t, list.Text+string(list.Details), "agent:other")
	history := m.tool("sessions_history", obj{"sessionKey": child.SessionKey, "limit": 3})
	contains(t, history.Text, "[call mcp__drover__exec] {", "[tool] 1\n2\n", "[cut]\n[assistant] counted")
	omits(t, history.Text+string(history.Details), "plover", `\n999\n`)

	send := func(session, message string, more ...obj) spawned {
		return m.spawned(m.tool("sessions_send", obj{"sessionKey": session, "message": message}, more...))
	}
	again := send(child.SessionKey, "@@recall plover", awaited)
	equal(t, "whether the child remembers", again.Reply, "yes")
	b.awaitDelivery(again.RunID, "delivered")
	contains(t, send("peer", "@@prompt", awaited).Reply, "from the session \""+testSession)

	pause, _, resume := b.pause()
	slow := send("peer", pause+"@@say at last", obj{"timeoutSeconds": 0.05})
	equal(t, "the status", slow.Status, drover.RunUnfinished)
	equal(t, "the status with no wait", send("peer", "@@say next", obj{"timeoutSeconds": 0}).Status, drover.RunAccepted)
	resume()
	equal(t, "the reply", m.runsIn(m.tool("subagents", obj{"action": "wait", "runIds": slow.RunID}, awaited)), ":ok:at last")

	equal(t, "a message to another agent", send("agent:other:peer", "x").Status, drover.RunForbidden)
	equal(t, "its history", m.spawned(m.tool("sessions_history", obj{"sessionKey": "agent:other:peer"})).Status, drover.RunForbidden)
	m.tool("sessions_send", obj{"sessionKey": "pear", "message": "x"}).isRefusal(t, "no hosted session")
	contains(t, b.say("peer", useDrover("sessions_send", obj{"sessionKey": "peer", "message": "x"})), "ERROR", "own")
}

func TestSessionsThatMessageEachOtherAreStopped(t *testing.T) {
	b := newBox(t).hostFake("")
	for session, other := range map[string]string{"ping": "pong", "pong": "ping"} {
		b.say(session, "@@say ready\n@@later "+useDrover("sessions_send", obj{"sessionKey": other, "message": "yours", "timeoutSeconds": 0})[2:])
	}
	b.say("ping", "begin")
	eventually(t, "the last message to be forbidden", func() bool {
		return strings.Contains(fmt.Sprint(b.op.SessionHistory(b.ctx(), "ping", 1)), "Forbidden: sessions have passed a message on 10 times")
	})
}

func TestAnotherSessionsWaitDelaysNoAnnouncement(t *testing.T) {
	b := newBox(t).hostFake("")
	m, onlooker := b.mcp(), b.mcp("--session", "onlooker")
	pause, reached, resume := b.pause()
	quick, slow := m.spawn(pause+"@@say surveyed"), m.spawn("@@hang")
	onlooker.begin("subagents", obj{"action": "wait", "runIds": []string{quick.RunID, slow.RunID}, "timeoutSeconds": 600})
	onlooker.exec("true") // by its end, the wait has begun
	reached()
	resume()
	b.outcome(quick.RunID)
	contains(t, m.exec("true").Text, "surveyed")
}
