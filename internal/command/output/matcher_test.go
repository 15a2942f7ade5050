package output

import (
	"strings"
	"testing"

	"github.com/drover/drover/internal/keeper/spool"
)

func advance(t failer, m *Matcher, log *spool.Log) bool {
	t.Helper()
	for {
		matched, more, err := m.Advance(log)
		if err != nil {
			t.Fatalf("%v", err)
		} else if !more {
			return matched
		}
	}
}

func TestMatcher(t *testing.T) {
	const never = -1
	for name, c := range map[string]struct {
		pattern, typed string
		reads          []string
		matchesAt      int
	}{
		"across reads":          {"ready", "", []string{"rea", "dy"}, 1},
		"across lines":          {`a\nb`, "", []string{"a\r", "\n", "b"}, 2},
		"split character":       {"日", "", []string{"\xe6\x97", "\xa5"}, 1},
		"through colours":       {"is up", "", []string{"is \x1b[3", "2mup"}, 1},
		"not in a title":        {"ready", "", []string{"\x1b]0;ready", "\a\n"}, never},
		"not in a marker":       {"binary", "", []string{strings.Repeat("\x00", 99)}, never},
		"prompt":                {`>>> $`, "", []string{"Python\n", ">>> "}, 1},
		"start of a line":       {"^done", "", []string{"not done\n", "done\n"}, 1},
		"end of a line":         {"done$", "", []string{"done soon\n", "done\r\nmore\r\n"}, 1},
		"empty line":            {"^$", "", []string{"", "a\n", "b\n", "\n"}, 3},
		"frame of a bar":        {"^50%", "", []string{"10%", "\r50%"}, 1},
		"no start where cut":    {"^x", "", []string{"a" + strings.Repeat("x", 50_000), "x"}, never},
		"no end where cut":      {"x$", "", []string{strings.Repeat("x", 2*advanceBytes) + "a"}, never},
		"after a flood":         {"^ready$", "", []string{strings.Repeat("noise\n", advanceBytes/2) + "ready\nmore\n"}, 0},
		"echo":                  {"done", "sleep 1; echo done\r", []string{"sleep 1; echo do", "ne", "\r\n", "done\r\n"}, 3},
		"answer like the echo":  {"hello", "hello\r", []string{"hello\r\n", "hello\r\n"}, 1},
		"echo amid output":      {"stop", "stop\r", []string{"tick\r\n", "stop\r\n", "tick\r\n", "stopped"}, 3},
		"echo of several lines": {"two", "one\rtwo\r", []string{"one\r\ntwo\r\n", "one\r\n", "two\r\n"}, 2},
		"echo without Enter":    {"y", "y", []string{"y", " okay"}, 1},
		"typed ahead":           {"done", "echo done\r", []string{"echo done\r\n", "\x1b[?2004h$ echo done", "\r\n", "done\r\n"}, 3},
		"Enter alone":           {">>> ", "\r", []string{"\r\n", ">>> "}, 1},
		"interrupt":             {`\$ $`, "\x03", []string{"^C\r\n", "\x1b[?2004h$ "}, 1},
		"password":              {"hunter2", "hunter2\r", []string{"\r\n", "got hunter2\r\n"}, 1},
		"prompt with echo off":  {`\$ $`, "hunter2\r", []string{"welcome\r\n", "\x1b[?2004h$ "}, 1},
		"full screen":           {"written", ":w written\r", []string{"\x1b[30;1H:w written", "\r3L, 17B written\x1b[1;1H"}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			raw := "ready, done, hello\n"
			m, got := NewMatcher(re(c.pattern), int64(len(raw)), c.typed), never
			for i, read := range c.reads {
				if raw += read; advance(t, m, inMemory(raw)) && got == never {
					got = i
				}
			}
			if got != c.matchesAt {
				t.Errorf("matched at read %d, want %d", got, c.matchesAt)
			}
		})
	}
}

func TestMatcherCrossesAGap(t *testing.T) {
	log := onDisk(t, smallCap, numbered("%d", 1, 300_000))
	for pattern, want := range map[string]bool{"^299999$": true, "^150000$": false, "missing": false} {
		if got := advance(t, NewMatcher(re(pattern), 0, ""), log); got != want {
			t.Errorf("%s: matched %v", pattern, got)
		}
	}
}
