package e2e

import (
	"strings"
	"testing"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/testing/testenv"
)

// watchRuns checks that each answer about a watch-mode runner has the newest run alone.
// restart is called between the first run and the second.
func watchRuns(t *testing.T, m *mcpClient, runsOn *box, restart func(), more ...obj) {
	t.Helper()
	hold, release := runsOn.hold()
	finished := obj{"until": "^watching"}
	command := "echo PASS; echo watching; " + hold + "; echo FAIL; echo watching; sleep 600"
	first := endedBy(t, drover.WaitedMatch, m.exec(command, append(more, finished, unhurried)...))
	contains(t, first.Text, "PASS")
	restart()

	stale := endedBy(t, drover.WaitedTimeout, m.process("wait", first.ID, finished, briefly))
	contains(t, stale.Text, "no new output", "an earlier answer covered")
	release()
	second := endedBy(t, drover.WaitedMatch, m.process("wait", first.ID, finished, patiently))
	contains(t, second.Text, "FAIL")
	omits(t, stale.Text+second.Text, "PASS")
	equal(t, "the joined output", stale.Output+second.Output, "PASS\nwatching\nFAIL\nwatching\n")
}

func TestUntilDoesNotMatchWhatExecWaitedPast(t *testing.T) {
	b := newBox(t)
	watchRuns(t, b.mcp(), b, func() {})
}

func TestWhatExecWaitedPastIsKnownAfterACrash(t *testing.T) {
	b := newBox(t)
	watchRuns(t, b.mcp(), b, func() {
		eventually(t, "the position to be stored", func() bool {
			return b.cli("exec", `grep -q '"shown"' "$DROVER_HOME"/jobs/*/marks.json`).code == 0
		})
		b.crash()
	})
}

func TestUntilDoesNotMatchWhatExecWaitedPastOnAnotherNode(t *testing.T) {
	f := newFleet(t)
	watchRuns(t, f.laptop.mcp(), f.worker("big", "").box, func() {}, on("big"))
}

func TestCallsThatDoNotWaitUseNothingUp(t *testing.T) {
	b := newBox(t)
	m := b.mcp()
	keyed := obj{"key": "k"}
	id := m.start("echo ready; sleep 600", keyed)
	eventually(t, "the output", func() bool { return m.process("log", id).Output != "" })
	m.start("echo ready; sleep 600", keyed)
	m.process("write", id, obj{"data": "x"})
	m.listed()
	contains(t, m.expect(id, "ready").Text, "ready\n")
	contains(t, b.mcp("--session", "agent:main:other").expect(id, "ready").Text, "ready\n")
}

func TestExecShowsAllThatLaterAnswersWillNotRepeat(t *testing.T) {
	m := newBox(t).mcp()
	r := m.exec("echo first; seq 2000; echo up; sleep 600", obj{"until": "^up"}, unhurried)
	contains(t, r.Text, "first\n1\n", "\n1000\n")
	omits(t, m.process("poll", r.ID).Text, "first")
}

func TestDroverWaitDoesNotMatchTheSameOutputTwice(t *testing.T) {
	b := newBox(t)
	m := b.mcp()
	id := m.start("echo PASS; read; echo PASS; read")
	equal(t, "the first wait", b.cli("wait", id, "--until", "PASS").code, 0)
	equal(t, "the same again", b.cli("wait", id, "--until", "PASS", "--timeout", "0.1").code, 124)
	equal(t, "another pattern", b.cli("wait", id, "--until", "^P").code, 0)
	equal(t, "the agent's output", m.expect(id, "PASS").Output, "PASS\n")
	m.process("submit", id)
	equal(t, "after the next run", b.cli("wait", id, "--until", "PASS").code, 0)
}

func TestYieldMsOnlySetsTheWait(t *testing.T) {
	m := newBox(t).mcp()
	equal(t, "the input", m.exec("readlink /proc/self/fd/0", unhurried).Aggregated, "/dev/null\n")
	id := m.exec("sleep 600", obj{"yieldMs": 10}).ID
	refusedNaming(t, m.process("write", id, obj{"data": "x"}), "background:true", "pty:true")
}

func TestWhatCleaningHidesCanBeRead(t *testing.T) {
	m := newBox(t).mcp()
	for _, escaped := range []string{`name,city\rAlexandria,Rome\rBo,Oslo\r`, `caf\xe9`, `a\x01b`} {
		r := m.exec("printf '"+escaped+"'", unhurried)
		equal(t, "truncated", r.Truncated, true)
		contains(t, r.Text, r.ID, "raw:true")
		contains(t, m.process("log", r.ID).Text, "raw:true")
		equal(t, "the raw page", m.process("log", r.ID, obj{"raw": true}).Output, escaped)
	}
	equal(t, "the session of a progress bar", m.exec(`printf '10%%\r50%%\r100%%\n'`, unhurried).ID, "")
}

func TestACancelledCallsOutputStaysReadableOnAnotherNode(t *testing.T) {
	f := newFleet(t)
	big := f.worker("big", "")
	m := f.laptop.mcp()
	call := m.begin("exec", obj{"command": "echo so-far; echo $$ >pid; exec sleep 600", "node": "big", "yieldMs": 120_000})
	process := big.pidIn("pid")
	m.cancel(call)
	awaitGone(t, process)
	sessions := m.listed()
	equal(t, "the sessions", len(sessions), 1)
	for id := range sessions {
		equal(t, "its output", m.process("log", id).Output, "so-far\n")
	}
}

func TestAFailureForTheLackOfATerminalAdvisesAPty(t *testing.T) {
	const advice = "pty:true"
	for program, command := range map[string]string{
		"bash":    "read x </dev/tty",
		"stty":    "stty -a",
		"vim":     "vim -u NONE -i NONE -n f", // it runs on, and shows that the file is New
		"python3": "python3 -c 'import getpass; getpass.getpass()'",
		"git":     `printf 'protocol=https\nhost=example.invalid\n' | git credential fill`,
		"top":     "TERM=xterm top",
	} {
		t.Run(program, func(t *testing.T) {
			testenv.Need(t, program)
			contains(t, newBox(t).mcp().exec(command, unhurried, obj{"until": "New"}).Text, advice)
		})
	}
	t.Run("in a notice", func(t *testing.T) {
		m := newBox(t).mcp()
		m.start("read x </dev/tty")
		eventually(t, "the advice", func() bool { return strings.Contains(m.exec("true").Text, advice) })
	})
	t.Run("not otherwise", func(t *testing.T) {
		m := newBox(t).mcp()
		omits(t, m.exec("stty -a; true", unhurried).Text, advice)
		omits(t, m.exec("stty -a </dev/null", onPty, unhurried).Text, advice)
		omits(t, m.exec("ls missing", unhurried).Text, advice)
	})
}
