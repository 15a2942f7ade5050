package config

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// A tool is one of drover's tools, as OpenClaw's rules see it.
type tool struct {
	name     string
	aliases  []string // other names and groups that select it
	profiles []string // besides "full"
}

// delegatingTools hand work to other sessions, or to a later time.
var delegatingTools = []tool{
	{"sessions_spawn", []string{"group:sessions", "group:openclaw"}, []string{"coding", "messaging"}},
	{"sessions_list", []string{"group:sessions", "group:openclaw"}, []string{"coding", "messaging"}},
	{"sessions_history", []string{"group:sessions", "group:openclaw"}, []string{"coding", "messaging"}},
	{"sessions_send", []string{"group:sessions", "group:openclaw"}, []string{"coding", "messaging"}},
	{"subagents", []string{"group:sessions", "group:openclaw"}, []string{"coding", "messaging"}},
	{"cron", []string{"automations", "group:automation", "group:openclaw"}, []string{"coding"}},
}

var tools = append([]tool{
	{"exec", []string{"bash", "group:runtime"}, []string{"coding"}},
	{"process", []string{"group:runtime"}, []string{"coding"}},

	// These are classes of a hosted agent's own tools.
	{"read", []string{"group:fs"}, []string{"coding"}},
	{"write", []string{"group:fs"}, []string{"coding"}},
	{"edit", []string{"group:fs"}, []string{"coding"}},
	{"web_fetch", []string{"group:web", "group:openclaw"}, []string{"coding"}},
	{"web_search", []string{"group:web", "group:openclaw"}, []string{"coding"}},
}, delegatingTools...)

// toolRules are the rules of one scope.
type toolRules struct {
	deny, allow, alsoAllow patterns
	profile                profile
	// subagents has, for each delegating tool that tools.subagents forbids, the setting that does.
	subagents map[string]string
}

// patterns are the lower-case entries of a list of tools.
type patterns struct {
	setting string // empty if the file has no such list
	entries []string
}

type profile struct{ setting, name string }

// Denied returns "" if the tool may be used, else the full name of the setting
// that forbids it. As in OpenClaw, an agent's lists only narrow the global ones,
// while its profile, alsoAllow and exec security replace the global values.
func (s Settings) Denied(name string) string {
	t := tool{name: name}
	if i := slices.IndexFunc(tools, func(t tool) bool { return t.name == name }); i >= 0 {
		t = tools[i]
	}
	global, agent := s.globalTools, s.agentTools
	extra := agent.alsoAllow
	if extra.setting == "" {
		extra = global.alsoAllow
	}
	setting := cmp.Or(global.forbids(t), agent.forbids(t), cmp.Or(agent.profile, global.profile).forbids(t, extra))
	if setting == "" && name == "exec" {
		return s.execDeniedBy
	}
	return setting
}

// DeniedToSubagents is Denied for the further rules that a sub-agent is under.
func (s Settings) DeniedToSubagents(name string) string {
	return cmp.Or(s.globalTools.subagents[name], s.agentTools.subagents[name])
}

// DeniedNative is Denied for one of a hosted agent's own tools, of a class or of
// none. The security "deny" forbids them all.
func (s Settings) DeniedNative(class string) string {
	if s.execDeniedBy != "" || class == "" {
		return s.execDeniedBy
	}
	return s.Denied(class)
}

// DeniedByName returns the deny list, if any, that has an agent's own name for a tool, such as Agent.
func (s Settings) DeniedByName(name string) string {
	for _, list := range []patterns{s.globalTools.deny, s.agentTools.deny} {
		if list.match(tool{name: strings.ToLower(name)}) {
			return list.setting
		}
	}
	return ""
}

// forbids applies the lists. An empty allow list restricts nothing.
func (r toolRules) forbids(t tool) string {
	switch {
	case r.deny.match(t):
		return r.deny.setting
	case len(r.allow.entries) > 0 && !r.allow.match(t) && !r.alsoAllow.match(t):
		return r.allow.setting
	}
	return ""
}

func (p profile) forbids(t tool, alsoAllow patterns) string {
	if p.name == "" || p.name == "full" || slices.Contains(t.profiles, p.name) || alsoAllow.match(t) {
		return ""
	}
	return p.setting
}

func (p patterns) match(t tool) bool {
	return slices.ContainsFunc(p.entries, func(entry string) bool {
		// toolList lets no syntax but * through, so there is no error.
		matched, _ := path.Match(entry, t.name)
		return matched || slices.Contains(t.aliases, entry)
	})
}

func toolList(path string, field func(*toolRules) *patterns) key {
	return key{path: path, shape: textsShape, read: func(r *reader, m member) error {
		entries, err := m.strings(`["process"]`)
		for i, entry := range entries {
			entries[i] = strings.ToLower(strings.TrimSpace(entry))
			if err := checkToolName(m.item(i), entries[i]); err != nil {
				return err
			}
		}
		*field(&r.scope.tools) = patterns{m.path, entries}
		return err
	}}
}

// checkToolName refuses an entry that would silently match nothing. The names
// of tools that drover lacks are fine.
func checkToolName(m member, entry string) error {
	if entry == "" || strings.Trim(entry, "abcdefghijklmnopqrstuvwxyz0123456789_-:./@*") != "" {
		return m.mustBe(`one tool's name, a group or a pattern with *, such as "exec"`)
	}
	if strings.Contains(entry, "*") {
		return nil
	}
	var known []string
	for _, t := range tools {
		known = append(append(known, t.name), t.aliases...)
	}
	i := slices.IndexFunc(known, func(name string) bool { return mistyped(entry, name) || "group:"+entry == name })
	if i >= 0 && !slices.Contains(known, entry) {
		return m.errorf("is %s, which is no tool; did you mean %q?", m.node, known[i])
	}
	return nil
}

var profiles = []string{"full", "coding", "messaging", "minimal"}

func readProfile(r *reader, m member) error {
	name, err := m.oneOf(profiles...)
	r.scope.tools.profile = profile{m.path, name}
	return err
}

// conditionalRules is an object of tool rules that depend on something drover
// does not know about a call. They are harmless only if they forbid none of its tools.
// The exception is tools.subagents for the delegating tools: drover knows when a sub-agent calls those.
func conditionalRules(path, condition string) key {
	return key{path: path, shape: casesShape, read: func(r *reader, m member) error {
		cases, err := m.members()
		if err != nil {
			return err
		}
		honoured := map[string]string{}
		for _, c := range cases {
			trial := reader{config: &Config{keys: r.config.keys}, scope: &scope{}}
			if err := trial.section("tools", c); err != nil {
				return err
			}
			s := Settings{globalTools: trial.scope.tools}
			trial.scope.apply(&s)
			if p := s.Policy; p.Security() == Allowlist || p.Ask() != AskOff || len(p.Rules) > 0 {
				return errorAt(c.offset, "%s sets approvals, but drover does not support rules by %s; "+
					"move them to tools or to an agent's entry", c.path, condition)
			}
			for _, t := range tools {
				setting := s.Denied(t.name)
				isDelegating := slices.ContainsFunc(delegatingTools, func(d tool) bool { return d.name == t.name })
				switch {
				case setting == "":
				case path == "tools.subagents" && isDelegating:
					honoured[t.name] = setting
				default:
					return errorAt(c.offset, "%s forbids %s, but drover does not support rules by %s; "+
						"remove it, or move it to tools or to an agent's entry", setting, t.name, condition)
				}
			}
		}
		if len(honoured) == 0 {
			r.ignore(m)
		} else {
			r.scope.tools.subagents = honoured
		}
		return nil
	}}
}
