package e2e

import (
	"fmt"
	"testing"

	"github.com/drover/drover"
)

func TestSignalReachesTheForegroundJobOfATerminal(t *testing.T) {
	m := newBox(t).mcp()
	id := m.exec("PS1='$ ' bash --norc", onPty, unhurried).ID
	endedBy(t, drover.WaitedMatch, m.process("submit", id, obj{"data": "sh -c 'echo began; exec sleep 600'", "until": "began"}))
	contains(t, m.process("signal", id, obj{"signal": "term"}).Text, "Sent SIGTERM.")
	m.expect(id, `\$ $`)
	contains(t, m.process("submit", id, obj{"data": "echo code $?"}, patiently).Output, "code 143")
}

func TestSignalTakesNamesAndNumbers(t *testing.T) {
	m := newBox(t).mcp()
	id := m.start(onEachSignal("HUP", "echo got-$((n++))"))
	for i, name := range []any{"SIGHUP", "hup", "-HUP", 1} {
		m.expect(id, fmt.Sprintf("got-%d", i))
		m.process("signal", id, obj{"signal": name})
	}
	m.expect(id, "got-4")
	m.process("signal", id, obj{"signal": "KILL"})
	end := m.finish(id)
	equal(t, "the ending", end.FailureKind+" "+end.ExitSignal, "signal SIGKILL")
	equal(t, "a late signal's answer", m.process("signal", id, obj{"signal": "INT"}).ExitSignal, "SIGKILL")
}

func TestExtendMovesTheDeadlineBothWays(t *testing.T) {
	b := newBox(t)
	m := b.mcp()
	id := m.start("sleep 600", obj{"timeout": 100})
	r := m.process("extend", id, obj{"timeoutSeconds": 500})
	if left := int64(r.DeadlineAt-r.StartedAt) - r.RuntimeMs; left > 500_000 || left < 500_000-patience.Milliseconds() {
		t.Errorf("the deadline is in %d ms", left)
	}
	b.crash()
	equal(t, "the deadline after a crash", m.process("poll", id).DeadlineAt, r.DeadlineAt)
	equal(t, "a lifted deadline", m.process("extend", id, obj{"timeoutSeconds": 0}).DeadlineAt, 0)

	m.process("extend", id, obj{"timeoutSeconds": 0.05})
	equal(t, "timedOut", m.finish(id).TimedOut, true)
	equal(t, "a late extension's answer", m.process("extend", id, obj{"timeoutSeconds": 500}).TimedOut, true)
}

func TestLogGrepFindsWhatADigestLeftOut(t *testing.T) {
	m := newBox(t).mcp()
	id := m.exec(`seq 30000 | sed 's/^1[25]000$/\x1b[1mneedle\x1b[0m &/'`, unhurried).ID
	grep := func(more obj) result { return m.process("log", id, obj{"grep": "^needle"}, more) }

	equal(t, "the matches", grep(nil).Output, "12000:needle 12000\n15000:needle 15000\n")
	equal(t, "with context", grep(obj{"context": 1}).Output, "11999-11999\n12000:needle 12000\n12001-12001\n--\n14999-14999\n15000:needle 15000\n15001-15001\n")
	first := grep(obj{"limit": 1})
	equal(t, "the first page", first.Output, "12000:needle 12000\n")
	contains(t, first.Text, fmt.Sprintf("nextOffset is %d", *first.NextOffset))
	equal(t, "the next page", grep(obj{"offset": *first.NextOffset}).Output, "15000:needle 15000\n")
	contains(t, grep(obj{"grep": "haystack"}).Text, "Matches shown: 0")
}
