package e2e

import (
	"strings"
	"testing"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/testing/testenv"
)

// execOpen runs a command with its input open, even on a pipe, and waits for it as long as it takes.
func (m *mcpClient) execOpen(command string, more ...obj) result {
	m.t.Helper()
	return m.exec(command, append(more, unhurried, obj{"background": true, "untilQuietMs": patience.Milliseconds()})...)
}

func TestExecYieldsAtAPrompt(t *testing.T) {
	for _, c := range []struct {
		name, needs, command string
		pty                  bool
		want                 string
	}{
		{"read on a pipe", "bash", "read line", false, "blocked"},
		{"read", "bash", "read -p 'Name: ' line", true, "blocked"},
		{"cat on a pipe", "cat", "cat", false, "blocked"},
		{"cat", "cat", "cat | cat", true, "blocked"},
		{"Python on a pipe", "python3", "python3 -qi", false, "blocked"},
		{"Node on a pipe", "node", "node -i", false, "blocked"},
		{"gdb on a pipe", "gdb", "gdb -q -nx", false, "blocked"},
		{"gdb", "gdb", "gdb -q -nx", true, "blocked"},
		{"read -s", "bash", "read -s line", true, "secret"},
		{"getpass", "python3", "python3 -c 'import getpass; getpass.getpass()' </dev/null", true, "secret"},
	} {
		t.Run(c.name, func(t *testing.T) {
			testenv.Need(t, c.needs)
			m := newBox(t).mcp()
			r := endedBy(t, drover.WaitedInput, m.execOpen(c.command, obj{"pty": c.pty}))
			equal(t, "its input", inputState(r.Job), c.want)
			// A runtime's housekeeping may hide the prompt from one sample.
			for _, action := range []string{"poll", "log"} {
				eventually(t, action+" to show the prompt", func() bool { return inputState(m.process(action, r.ID).Job) == c.want })
			}
			eventually(t, "list to show the prompt", func() bool { return inputState(m.process("list", "").Jobs[0]) == c.want })
		})
	}
}

func TestWorkAndSilenceAreNoPrompt(t *testing.T) {
	testenv.Need(t, "gcc")
	testenv.Need(t, "node")
	b := newBox(t)
	b.write("main.c", "#include <stdio.h>\nint main(void) { return puts(\"hi\"); }\n")
	b.write("server.js", "require('net').createServer().listen(0, '127.0.0.1', () => { console.log('began'); process.stdin.resume() })")
	m := b.mcp()
	for _, command := range []string{
		"printf 'began\nPassword: '; sleep 600",
		"echo began; sleep 600 | cat",
		"echo began; stty -echo; sleep 600",
		"echo began; while gcc -O2 -pipe main.c; do :; done",
		"node server.js",
	} {
		for _, pty := range []bool{false, true} {
			id := m.start(command, obj{"pty": pty})
			m.expect(id, "began")
			r := m.process("wait", id, briefly)
			equal(t, "the wait for "+command, r.Waited, drover.WaitedTimeout)
			equal(t, "the input of "+command, inputState(r.Job), "not blocked")
			m.process("kill", id)
		}
	}
}

func TestAPromptEndsOneWaitOfEachSession(t *testing.T) {
	b := newBox(t)
	m, other := b.mcp(), b.mcp("--session", "agent:main:other")
	id := endedBy(t, drover.WaitedInput, m.execOpen("cat >/dev/null")).ID

	again := endedBy(t, drover.WaitedTimeout, m.process("wait", id, briefly))
	equal(t, "its input", inputState(again.Job), "blocked")
	endedBy(t, drover.WaitedInput, other.process("wait", id, patiently))

	// New input makes a new prompt, though there is no output.
	m.process("submit", id)
	endedBy(t, drover.WaitedInput, m.process("wait", id, patiently))
	endedBy(t, drover.WaitedTimeout, m.process("wait", id, briefly))
}

func TestNewOutputMakesANewPrompt(t *testing.T) {
	b := newBox(t)
	m := b.mcp()
	barrier, lift := b.barrier("news")
	id := endedBy(t, drover.WaitedInput, m.execOpen("("+barrier+"; echo news) & read line")).ID
	lift()
	m.expect(id, "news")
	endedBy(t, drover.WaitedInput, m.process("wait", id, patiently))
}

func TestAPromptCountsOnlyOnceAllInputIsRead(t *testing.T) {
	m := newBox(t).mcp()
	for _, pty := range []bool{false, true} {
		id := m.start("while read n; do sleep .05; echo got-$n; done", obj{"pty": pty})
		r := endedBy(t, drover.WaitedInput, m.process("write", id, obj{"data": "1\n2\n3\n"}, patiently))
		contains(t, r.Output, "got-1\ngot-2\ngot-3\n")
	}
}

func TestOnlyASecretPromptEndsAWaitForSomethingDefinite(t *testing.T) {
	m := newBox(t).mcp()
	for _, until := range []obj{{"until": "never"}, {"untilPort": 9}} {
		id := endedBy(t, drover.WaitedInput, m.exec("read name; read -s password", onPty, unhurried)).ID
		endedBy(t, drover.WaitedTimeout, m.process("write", id, obj{"data": "na"}, until, briefly))
		r := endedBy(t, drover.WaitedInput, m.process("submit", id, obj{"data": "me"}, until, patiently))
		equal(t, "its input", inputState(r.Job), "secret")
		endedBy(t, drover.WaitedTimeout, m.process("wait", id, until, briefly))
	}
}

func TestWaitingForATerminalsAnswerIsNoPrompt(t *testing.T) {
	m := newBox(t).mcp()
	r := m.exec(`stty -echo; for i in $(seq 100); do printf '\033[6n'; read -d R; done; echo answered`, onPty, unhurried)
	equal(t, "the output", strings.TrimSpace(endedBy(t, drover.WaitedExit, r).Aggregated), "answered")
}
