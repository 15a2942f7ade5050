package config

import (
	"fmt"
	"maps"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// The lanes. Each limits how many turns run at once, across sessions.
const (
	MainLane     = "main"
	SubagentLane = "subagent"
	CronLane     = "cron"
)

// The kinds of runtime.
const (
	ClaudeKind = "claude"
	ACPKind    = "acp"
)

// DefaultModel is the name by which a caller asks for the configured model.
const DefaultModel = "default"

// Hosting is the settings of an agent's hosted sessions.
type Hosting struct {
	Runtime string
	Model   string // empty for the runtime's own
	// Models are the only ones that may be asked for, if there are any.
	Models          []string
	RunTimeout      time.Duration // 0 is no limit
	ApprovalTimeout time.Duration

	SubagentModel string
	MaxSpawnDepth int
	MaxChildren   int     // live in one tree
	MaxCostUSD    float64 // of one tree; 0 is no limit
}

// Runtime is a program that runs an agent's turns. Paths are as written: ~ is not expanded.
type Runtime struct {
	Kind, Command              string
	Args                       []string
	Env                        map[string]string
	APIKeyFile, OAuthTokenFile string
}

// Webhook is where the endings of sub-agents are also posted. The zero value is no webhook.
type Webhook struct{ URL, SecretFile, Proxy, CAFile string }

// hosting is what all agents share.
type hosting struct {
	runtimes map[string]Runtime
	lanes    map[string]int
	webhook  Webhook
}

const defaultLaneSize = 8

func defaultHosting() hosting {
	return hosting{
		runtimes: map[string]Runtime{ClaudeKind: {Kind: ClaudeKind, Command: ClaudeKind}},
		lanes:    map[string]int{MainLane: defaultLaneSize, SubagentLane: defaultLaneSize, CronLane: defaultLaneSize},
	}
}

// Runtime returns the runtime with this name.
func (c *Config) Runtime(name string) (Runtime, error) {
	runtime, ok := c.hosting.runtimes[name]
	if !ok {
		names := strings.Join(slices.Sorted(maps.Keys(c.hosting.runtimes)), ", ")
		return runtime, fmt.Errorf("no runtime is named %.40q; config.json5 has: %s", name, names)
	}
	return runtime, nil
}

// LaneSize returns how many turns a lane runs at once, or 0 if there is no such lane.
func (c *Config) LaneSize(lane string) int { return c.hosting.lanes[lane] }

// Webhook returns announce.webhook.
func (c *Config) Webhook() Webhook { return c.hosting.webhook }

// CheckModel returns an error if a caller may not ask for this model.
func (h Hosting) CheckModel(model string) error {
	switch {
	case !isModelName(model):
		return fmt.Errorf("invalid model: %.200s", model)
	case len(h.Models) > 0 && !slices.Contains(h.Models, model) && !slices.Contains(h.Models, "anthropic/"+model):
		return fmt.Errorf("model not allowed: %s", model)
	}
	return nil
}

func isModelName(text string) bool {
	matched, _ := regexp.MatchString(`^[A-Za-z0-9][\w.:/@\[\]-]{0,199}$`, text)
	return matched
}

func hostingKeys() []key {
	const defaults, entry = "agents.defaults.", "agents.entries.*."
	seconds := func(n int64) time.Duration { return time.Duration(n) * time.Second }
	laneSize := func(path, lane string) key {
		set := func(c *Config, n int64) { c.hosting.lanes[lane] = int(n) }
		return homeNumber(path, bounds{defaultLaneSize, 1, 1024}, set)
	}
	perAgent := []key{
		runtimeChoice(defaults + "runtime"),
		setting(defaults+"model", modelShape, readModel, func(s *Settings, model string) { s.Hosting.Model = model }),
		setting(defaults+"models", modelsShape, readModels,
			func(s *Settings, models []string) { s.Hosting.Models = models }),
		number(defaults+"timeoutSeconds", bounds{3600, 0, math.MaxInt32},
			func(s *Settings, n int64) { s.Hosting.RunTimeout = seconds(n) }),
		section(defaults + "subagents"),
	}
	keys := slices.Clone(perAgent)
	for _, k := range perAgent {
		keys = append(keys, key{path: entry + k.name(), read: k.read, shape: k.shape})
	}
	return append(keys,
		laneSize(defaults+"maxConcurrent", MainLane),
		laneSize(defaults+"subagents.maxConcurrent", SubagentLane),
		setting(defaults+"subagents.model", modelShape, readModel,
			func(s *Settings, model string) { s.Hosting.SubagentModel = model }),
		number(defaults+"subagents.maxSpawnDepth", bounds{1, 1, 16},
			func(s *Settings, n int64) { s.Hosting.MaxSpawnDepth = int(n) }),
		number(defaults+"subagents.maxChildren", bounds{20, 1, 10_000},
			func(s *Settings, n int64) { s.Hosting.MaxChildren = int(n) }).or("maxChildrenPerAgent"),
		setting(defaults+"subagents.maxCostUsd", dollarsShape, readDollars,
			func(s *Settings, usd float64) { s.Hosting.MaxCostUSD = usd }),
		number("tools.exec.approvalTimeoutMs", bounds{1_800_000, 100, 7 * 86_400_000}, func(s *Settings, n int64) {
			s.Hosting.ApprovalTimeout = time.Duration(n) * time.Millisecond
		}),
		section("cron"),
		laneSize("cron.maxConcurrentRuns", CronLane),
		key{path: "runtimes", read: readRuntimes, shape: runtimesShape},
		section("announce"),
		key{path: "announce.webhook", read: readWebhook, shape: webhookShape},
	)
}

func runtimeChoice(path string) key {
	return key{
		path:  path,
		shape: runtimeChoiceShape,
		start: func(s *Settings, _ func(string) string) { s.Hosting.Runtime = ClaudeKind },
		read: func(r *reader, m member) error {
			if _, isOpenClaws := m.value.(object); isOpenClaws {
				r.ignore(m)
				return nil
			}
			name, err := m.text()
			r.change(func(s *Settings) { s.Hosting.Runtime = name })
			return err
		},
	}
}

func (m member) text() (string, error) {
	text, _ := m.value.(string)
	if text == "" || strings.ContainsRune(text, 0) {
		return "", m.mustBe("some text in quotes")
	}
	return text, nil
}

// readModel also takes OpenClaw's {primary: "..."}.
func readModel(m member) (string, error) {
	for _, child := range m.children() {
		if child.name == "primary" {
			m = child
		}
	}
	if model, _ := m.value.(string); isModelName(model) {
		return model, nil
	}
	return "", m.mustBe(`a model's name, such as "claude-haiku-4-5"`)
}

// readModels also takes OpenClaw's object, whose keys are the models.
func readModels(m member) (models []string, err error) {
	if _, ok := m.value.(object); !ok {
		return m.strings(`["claude-haiku-4-5"]`)
	}
	members, err := m.members()
	for _, model := range members {
		models = append(models, model.name)
	}
	return models, err
}

func readDollars(m member) (float64, error) {
	if usd, ok := m.value.(float64); ok && usd > 0 {
		return usd, nil
	}
	return 0, m.mustBe("dollars above 0, such as 2.5; remove it for no limit")
}

// fields reads an object of drover's own, in which any other key is a mistake.
func (m member) fields(readers map[string]func(member) error) error {
	members, err := m.members()
	for _, field := range members {
		read := readers[field.name]
		if read == nil {
			names := strings.Join(slices.Sorted(maps.Keys(readers)), ", ")
			return field.errorf("is not a setting; %s takes %s", m.path, names)
		}
		if err := read(field); err != nil {
			return err
		}
	}
	return err
}

// into adapts read for [member.fields]: the value that it reads is stored in target.
func into[T any](target *T, read func(member) (T, error)) func(member) error {
	return func(m member) (err error) {
		*target, err = read(m)
		return err
	}
}

func readRuntimes(r *reader, m member) error {
	readKind := func(m member) (string, error) { return m.oneOf(ClaudeKind, ACPKind) }
	entries, err := m.members()
	for _, entry := range entries {
		runtime := r.config.hosting.runtimes[entry.name]
		err := entry.fields(map[string]func(member) error{
			"kind":           into(&runtime.Kind, readKind),
			"command":        into(&runtime.Command, member.text),
			"args":           into(&runtime.Args, func(m member) ([]string, error) { return m.strings(`["--acp"]`) }),
			"env":            into(&runtime.Env, readVariables),
			"apiKeyFile":     into(&runtime.APIKeyFile, member.text),
			"oauthTokenFile": into(&runtime.OAuthTokenFile, member.text),
		})
		if runtime.Kind == ClaudeKind && runtime.Command == "" {
			runtime.Command = ClaudeKind
		}
		hasCredential := runtime.APIKeyFile != "" || runtime.OAuthTokenFile != ""
		switch {
		case err != nil:
			return err
		case runtime.Kind == "" || runtime.Command == "":
			return entry.errorf(`needs a kind and a command, as in {kind: "acp", command: "gemini", args: ["--acp"]}`)
		case runtime.APIKeyFile != "" && runtime.OAuthTokenFile != "":
			return entry.errorf("has both apiKeyFile and oauthTokenFile; keep one of them")
		case hasCredential && runtime.Kind != ClaudeKind:
			return entry.errorf(`has a credential file, which only the kind "claude" can be given; ` +
				`use the agent's own login, or env`)
		}
		r.config.hosting.runtimes[entry.name] = runtime
	}
	return err
}

func readVariables(m member) (map[string]string, error) {
	members, err := m.members()
	variables := map[string]string{}
	for _, variable := range members {
		value, ok := variable.value.(string)
		isName := variable.name != "" && !strings.ContainsAny(variable.name, "=\x00")
		if !ok || !isName || strings.ContainsRune(value, 0) {
			return nil, variable.errorf("must be a variable's name, and text in quotes")
		}
		variables[variable.name] = value
	}
	return variables, err
}

func readWebhook(r *reader, m member) error {
	webhook := &r.config.hosting.webhook
	err := m.fields(map[string]func(member) error{
		"url":        into(&webhook.URL, member.text),
		"secretFile": into(&webhook.SecretFile, member.text),
		"proxy":      into(&webhook.Proxy, member.text),
		"caFile":     into(&webhook.CAFile, member.text),
	})
	switch {
	case err != nil:
		return err
	case !isURL(webhook.URL, "http", "https") || webhook.SecretFile == "":
		return m.errorf(`needs an http or https url and a secretFile`)
	case webhook.Proxy != "" && !isURL(webhook.Proxy, "http", "https", "socks5", "socks5h"):
		return m.errorf(`has a proxy that is not an http, https or socks5 URL, such as "http://proxy.example:3128"`)
	}
	return nil
}

func isURL(text string, schemes ...string) bool {
	parsed, err := url.Parse(text)
	return err == nil && parsed.Host != "" && slices.Contains(schemes, parsed.Scheme)
}
