package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/testing/testenv"
)

func TestSloppyArgumentsAreUnderstood(t *testing.T) {
	m := newBox(t).mcp()
	r := m.tool("exec", obj{
		"cmd": "echo $N $B; pwd", "cwd": "/", "env": `{"N": 1, "B": true}`, "timeout": "20", "yieldMs": "1e9",
		"background": "false", "pty": nil, "stdin": "", "until": "", "untilPort": nil, "cols": "",
	})
	equal(t, "the output", r.Aggregated, "1 true\n/\n")

	r = m.tool("exec", obj{"command": "read a; echo got-$a; sleep 600", "run_in_background": "True", "timeoutSeconds": "120"})
	equal(t, "the life", r.DeadlineAt.Time().Sub(r.StartedAt.Time()).Truncate(time.Minute), 2*time.Minute)
	m.tool("process", obj{"action": "send-keys", "session_id": r.ID, "literal": 42, "keys": "Enter", "hex": nil})
	equal(t, "a poll for timeoutSeconds", m.tool("process", obj{"action": "Poll", "session_id": r.ID, "timeoutSeconds": 30}).Output, "got-42\n")
	equal(t, "a poll for a negative time", m.process("poll", r.ID, obj{"timeout": -5}).Status, drover.Running)
	equal(t, "a page", m.process("log", r.ID, obj{"offset": "0", "limit": "1", "grep": ""}).Output, "got-42\n")
}

func TestBadArgumentsAreRefusedByNameBeforeAnythingRuns(t *testing.T) {
	testenv.Slow(t, "its inputs are large")
	b := newBox(t)
	m := b.mcp()
	tooMany := obj{}
	for i := range 80 {
		tooMany[fmt.Sprint("V", i)] = strings.Repeat("x", 100_000)
	}
	for _, c := range []struct {
		arguments obj
		cause     string
	}{
		{obj{"folder": "/"}, `"folder"`},
		{obj{"security": "deny"}, `"security"`},
		{obj{"command": ""}, "command is required"},
		{obj{"command": " \n"}, "command is empty"},
		{obj{"command": []string{"touch", "ran"}}, "command must be text"},
		{obj{"cmd": "true"}, "cmd and command"},
		{obj{"command": "touch ran\x00"}, "NUL"},
		{obj{"command": "touch ran #" + strings.Repeat("x", 4<<20)}, "4 MiB"},
		{obj{"env": obj{"A": "\x00"}}, "NUL"},
		{obj{"env": obj{"A=B": "c"}}, "A=B"},
		{obj{"env": obj{"HUGE": strings.Repeat("x", 128<<10)}}, "HUGE"},
		{obj{"env": tooMany, "background": true}, "environment is too large"},
		{obj{"env": []string{"A=b"}}, "env must be an object"},
		{obj{"timeout": -1}, "timeout"},
		{obj{"timeout": "soon"}, "timeout must be a number"},
		{obj{"background": "maybe"}, "background must be true or false"},
		{obj{"pty": true, "cols": 0}, "cols"},
		{obj{"pty": true, "rows": 70_000}, "rows"},
		{obj{"untilPort": 70_000}, "untilPort"},
		{obj{"until": "("}, "until"},
		{obj{"_caller": "me"}, "_caller"},
	} {
		m.exec("touch ran", c.arguments).isRefusal(t, c.cause)
	}
	m.tool("process", obj{}).isRefusal(t, "action is required")
	m.tool("process", obj{"action": "restart"}).isRefusal(t, "restart", "kill")
	equal(t, "the files made", m.exec("ls").Aggregated, "")
	equal(t, "the sessions", len(m.listed()), 0)
}

func TestCommandsOfEverySizeRun(t *testing.T) {
	testenv.Slow(t, "its inputs are large")
	m := newBox(t).mcp()
	const before, after = "wc -c <<'E' | tr -d ' '\n", "\nE"
	for _, size := range []int{96 << 10, 96<<10 + 1, 128 << 10, 4 << 20} {
		text := size - len(before) - len(after)
		r := m.exec(before+strings.Repeat("x", text)+after, obj{"yieldMs": 60_000})
		equal(t, fmt.Sprint("the count from a command of ", size), r.Aggregated, fmt.Sprintln(text+1))
	}
}
