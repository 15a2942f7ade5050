package sessionkey

import (
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for _, c := range []struct {
		key, agent string
		want       Key
	}{
		{"main", "", "agent:main:main"},
		{" Build ", "CI", "agent:ci:build"},
		{"AGENT:Other:X:y", "ci", "agent:other:x:y"},
		{"agent:my agent!!2:x", "", "agent:my-agent-2:x"},
		{"agent::", "ci", "agent:main:main"},
		{"x", "_-é", "agent:main:x"},
		{"x", strings.Repeat("a", 70), Key("agent:" + strings.Repeat("a", 64) + ":x")},
	} {
		if got := Parse(c.key, c.agent); got != c.want {
			t.Errorf("Parse(%q, %q) = %q, want %q", c.key, c.agent, got, c.want)
		}
	}
}

func TestSees(t *testing.T) {
	for _, c := range []struct {
		reader, owner Key
		want          bool
	}{
		{"agent:a:x", "agent:a:y", true},
		{"agent:a:x", "agent:b:x", false},
		{"agent:a:x", "agent:a:subagent:1", true},
		{"agent:a:subagent:1", "agent:a:subagent:1", true},
		{"agent:a:subagent:1", "agent:a:x", false},
		{"agent:a:cron:1", "agent:a:cron:2", false},
	} {
		if got := c.reader.Sees(c.owner); got != c.want {
			t.Errorf("%s sees %s: %v, want %v", c.reader, c.owner, got, c.want)
		}
	}
}

func TestAConversationCannotNameAnotherAgent(t *testing.T) {
	if got := ForConversation("a", "agent:b:main").Agent(); got != "a" {
		t.Errorf("agent = %q", got)
	}
}
