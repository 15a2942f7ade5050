package config

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestHostingValues(t *testing.T) {
	c := mustParse(t, `{
		agents: {
			defaults: {
				runtime: "other", model: {primary: "anthropic/large"}, models: {"anthropic/large": {}, small: {}}, timeoutSeconds: 0,
				maxConcurrent: 2, subagents: {maxConcurrent: 3, model: "small", maxSpawnDepth: 2, maxChildrenPerAgent: 5, maxCostUsd: 1.5},
			},
			entries: {ci: {runtime: "claude", model: "tiny", models: ["tiny"], timeoutSeconds: 60, subagents: {maxChildren: 1}}},
		},
		cron: {maxConcurrentRuns: 4}, tools: {exec: {approvalTimeoutMs: 500}},
		runtimes: {claude: {args: ["--effort", "low"], env: {A: "b"}, apiKeyFile: "~/key"}, other: {kind: "acp", command: "other"}},
		announce: {webhook: {url: "https://example.com/hook", secretFile: "secret"}},
	}`)
	all := Hosting{
		Runtime: "other", Model: "anthropic/large", Models: []string{"anthropic/large", "small"}, ApprovalTimeout: 500 * time.Millisecond,
		SubagentModel: "small", MaxSpawnDepth: 2, MaxChildren: 5, MaxCostUSD: 1.5,
	}
	ci := all
	ci.Runtime, ci.Model, ci.Models, ci.RunTimeout, ci.MaxChildren = "claude", "tiny", []string{"tiny"}, time.Minute, 1
	claude, err := c.Runtime("claude")
	_, unknown := c.Runtime("third")
	for _, tt := range [][2]any{
		{c.For("main", nil).Hosting, all},
		{c.For("ci", nil).Hosting, ci},
		{[]int{c.LaneSize(MainLane), c.LaneSize(SubagentLane), c.LaneSize(CronLane), c.LaneSize("fast")}, []int{2, 3, 4, 0}},
		{claude, Runtime{Kind: "claude", Command: "claude", Args: []string{"--effort", "low"}, Env: map[string]string{"A": "b"}, APIKeyFile: "~/key"}},
		{err, nil},
		{fmt.Sprint(unknown), `no runtime is named "third"; config.json5 has: claude, other`},
		{c.Webhook(), Webhook{URL: "https://example.com/hook", SecretFile: "secret"}},
		{c.Warnings(), []string(nil)},
		{all.CheckModel("large"), nil},
		{fmt.Sprint(all.CheckModel("tiny")), "model not allowed: tiny"},
		{fmt.Sprint(all.CheckModel("-x")), "invalid model: -x"},
		{Hosting{}.CheckModel("claude-opus-4-1[1m]"), nil},
	} {
		if !reflect.DeepEqual(tt[0], tt[1]) {
			t.Errorf("got  %+v\nwant %+v", tt[0], tt[1])
		}
	}
}

func TestHostingMistakes(t *testing.T) {
	for file, message := range map[string]string{
		`{runtimes: {claude: {apiKey: "x"}}}`:                            "runtimes.claude.apiKey is not a setting",
		`{runtimes: {claude: {apiKeyFile: "a", oauthTokenFile: "b"}}}`:   "keep one of them",
		`{runtimes: {claude: {args: "--effort low"}}}`:                   "must be a list",
		`{runtimes: {claude: {env: {A: 1}}}}`:                            "runtimes.claude.env.A",
		`{runtimes: {x: {command: "x"}}}`:                                "needs a kind and a command",
		`{runtimes: {x: {kind: "codex", command: "x"}}}`:                 "runtimes.x.kind",
		`{runtimes: {x: {kind: "acp", command: "x", apiKeyFile: "a"}}}`:  "has a credential file",
		`{agents: {defaults: {model: "two words"}}}`:                     "a model's name",
		`{agents: {defaults: {timeoutSeconds: "1h"}}}`:                   "agents.defaults.timeoutSeconds",
		`{agents: {defaults: {subagents: {maxCostUsd: 0}}}}`:             "dollars above 0",
		`{announce: {webhook: {url: "ftp://x", secretFile: "a"}}}`:       "http or https",
		`{announce: {webhook: {url: "https://example.com/no-secrets"}}}`: "secretFile",
	} {
		if _, err := parse("config.json5", []byte(file)); !strings.Contains(fmt.Sprint(err), message) {
			t.Errorf("%s\n got %v\nwant %s", file, err, message)
		}
	}
}

func TestAnAgentsOwnToolsAreDeniedByName(t *testing.T) {
	c := mustParse(t, `{tools: {deny: ["Agent"]}, agents: {entries: {ci: {tools: {deny: ["mcp__mail__*"]}}}}}`)
	for _, tt := range []struct{ agent, tool, setting string }{
		{"main", "Agent", "tools.deny"},
		{"ci", "Agent", "tools.deny"},
		{"main", "mcp__mail__send", ""},
		{"ci", "mcp__mail__send", "agents.entries.ci.tools.deny"},
	} {
		if got := c.For(tt.agent, nil).DeniedByName(tt.tool); got != tt.setting {
			t.Errorf("%s of %s is denied by %q, want %q", tt.tool, tt.agent, got, tt.setting)
		}
	}
}
