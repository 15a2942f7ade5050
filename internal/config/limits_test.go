package config

import (
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"
)

func TestLimitsOnFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	load := func(text string) error {
		save(t, path, text)
		_, err := NewFile(path).Load()
		return err
	}
	for last, try := range map[int]func(int) error{
		1 << 20: func(bytes int) error { return load(strings.Repeat(" ", bytes)) },
		64: func(depth int) error {
			return load("{meta: " + strings.Repeat("[", depth) + strings.Repeat("]", depth) + "}")
		},
		16 << 10: func(bytes int) error {
			save(t, path, strings.Repeat("k", bytes))
			_, err := ReadSecret(path)
			return err
		},
	} {
		if at, past := try(last), try(last+1); at != nil || past == nil {
			t.Errorf("%d gives %v, and one more %v", last, at, past)
		}
	}
}

func TestLimitsOnANode(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	for last, members := range map[int]func(int) string{
		48: func(bytes int) string { return fmt.Sprintf("name: %q", strings.Repeat("n", bytes)) },
		63: func(bytes int) string { return fmt.Sprintf("labels: {a: %q}", strings.Repeat("v", bytes)) },
		64: func(count int) (labels string) {
			for i := range count {
				labels += fmt.Sprintf("l%d: 'v', ", i)
			}
			return "labels: {" + labels + "}"
		},
	} {
		for _, n := range []int{last, last + 1} {
			save(t, path, "{fleet: {url: 'nats://localhost', "+members(n)+"}}")
			if _, err := NewFile(path).Load(); (err != nil) != (n > last) {
				t.Errorf("%.20s with %d gives %v", members(n), n, err)
			}
		}
	}
}

func TestNumbersAreBroughtIntoTheirRange(t *testing.T) {
	of := func(c *Config) Settings { return c.For("main", environment()) }
	const exec, agents = "tools.exec.", "agents.defaults."
	for path, c := range map[string]struct {
		least, most int64
		value       func(*Config) any
	}{
		exec + "backgroundMs":              {10, 120_000, func(c *Config) any { return of(c).Yield.Milliseconds() }},
		exec + "cleanupMs":                 {60_000, 10_800_000, func(c *Config) any { return of(c).Cleanup.Milliseconds() }},
		exec + "inputWaitIdleMs":           {1000, 600_000, func(c *Config) any { return of(c).InputWaitIdle.Milliseconds() }},
		exec + "maxOutputChars":            {1000, 200_000, func(c *Config) any { return of(c).MaxOutputChars }},
		exec + "pendingMaxOutputChars":     {1000, 200_000, func(c *Config) any { return of(c).PendingMaxOutputChars }},
		exec + "maxRunning":                {1, math.MaxInt32, func(c *Config) any { return of(c).MaxRunning }},
		exec + "maxLogBytes":               {64 << 10, 1 << 50, func(c *Config) any { return of(c).MaxLogBytes }},
		exec + "maxTotalLogBytes":          {64 << 10, 1 << 50, func(c *Config) any { return c.MaxTotalLogBytes() }},
		exec + "approvalTimeoutMs":         {100, 7 * 86_400_000, func(c *Config) any { return of(c).Hosting.ApprovalTimeout.Milliseconds() }},
		agents + "maxConcurrent":           {1, 1024, func(c *Config) any { return c.LaneSize(MainLane) }},
		agents + "subagents.maxSpawnDepth": {1, 16, func(c *Config) any { return of(c).Hosting.MaxSpawnDepth }},
		agents + "subagents.maxChildren":   {1, 10_000, func(c *Config) any { return of(c).Hosting.MaxChildren }},
	} {
		for given, want := range map[int64]int64{c.least - 1: c.least, c.least + 1: c.least + 1, c.most - 1: c.most - 1, c.most + 1: c.most} {
			text := fmt.Sprintf("{%s: %d%s}", strings.ReplaceAll(path, ".", ": {"), given, strings.Repeat("}", strings.Count(path, ".")))
			if got := c.value(mustParse(t, text)); fmt.Sprint(got) != fmt.Sprint(want) {
				t.Errorf("%s gives %v, want %d", text, got, want)
			}
		}
	}
}
