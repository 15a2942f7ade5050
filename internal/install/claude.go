package install

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover/drover/internal/edit"
	"github.com/drover/drover/internal/policy"
	"github.com/drover/drover/internal/shell"
)

const (
	claudeName  = "claude"
	claudeTools = "mcp__" + serverName + "__"
	// wakeTimeoutSeconds is as long as an unread ending is kept. Without one, Claude Code ends a hook after ten minutes.
	wakeTimeoutSeconds = 7 * 24 * 60 * 60
)

type hookGroup struct {
	Matcher string `json:"matcher,omitempty"`
	Hooks   []hook `json:"hooks"`
}

type hook struct {
	Type        string `json:"type"`
	Command     string `json:"command"`
	AsyncRewake bool   `json:"asyncRewake,omitempty"`
	Timeout     int    `json:"timeout,omitempty"`
}

func claudeCode(env shell.Env) client {
	const entry = "mcpServers." + serverName
	userSettings := filepath.Join(folder(env, "CLAUDE_CONFIG_DIR", ".claude"), "settings.json")
	return client{
		name: claudeName, title: "Claude Code", entry: entry, expands: []string{"${"},
		servers: settings{
			path: filepath.Join(folder(env, "CLAUDE_CONFIG_DIR"), ".claude.json"),
			add: func(d edit.Document, s Setup) {
				d.Set(entry+".type", "stdio")
				s.setCommand(d, entry)
				propose(d, entry+".alwaysLoad", true)
			},
		},
		addArgs: func(s Setup) []string {
			return []string{"mcp", "add-json", "--scope", "user", serverName, s.serverJSON("stdio")}
		},
		removeArgs: []string{"mcp", "remove", "--scope", "user", serverName},
		others:     []settings{{path: userSettings, add: addClaudeSettings, remove: removeClaudeSettings}},
		shellRules: func() (rules []string) {
			project, _ := filepath.Abs(".claude") // without a folder there is no project
			for _, file := range slices.Compact([]string{userSettings, filepath.Join(project, "settings.json"), filepath.Join(project, "settings.local.json")}) {
				rules = slices.Concat(rules, rulesIn(file, "permissions.deny", "Bash"), rulesIn(file, "permissions.ask", "Bash"))
			}
			return rules
		},
		notes: func(Setup) []string {
			if off := false; peek(userSettings).Get("disableAllHooks", &off) && off {
				return []string{"disableAllHooks is set in " + userSettings + ", so nothing will wake an idle conversation."}
			}
			return nil
		},
	}
}

// hookEvent is one of the events at which Claude Code runs `drover hook claude`.
type hookEvent struct {
	name, matcher string
	wakes         bool
}

func hookEvents() []hookEvent {
	return []hookEvent{{"PreToolUse", claudeTools + ".*", false}, {"Stop", "", true}, {"SessionStart", "resume|clear", true}}
}

func addClaudeSettings(d edit.Document, s Setup) {
	for _, event := range hookEvents() {
		wanted := hook{Type: "command", Command: policy.Quote(append([]string{s.Binary}, s.args("hook", claudeName)...))}
		if event.wakes {
			wanted.AsyncRewake, wanted.Timeout = true, wakeTimeoutSeconds
		}
		present := ownHooks(d, event)
		if len(present) == 0 {
			d.Append("hooks."+event.name, hookGroup{event.matcher, []hook{wanted}})
		}
		for _, own := range present {
			d.Set(own.path, wanted)
		}
	}
	if s.Trust {
		include(d, "permissions.allow", claudeTools+"*")
	}
}

func removeClaudeSettings(d edit.Document) {
	for _, event := range hookEvents() {
		for _, own := range slices.Backward(ownHooks(d, event)) {
			if edit.Has(d, own.group+".hooks.1") {
				d.Remove(own.path)
			} else {
				d.Remove(own.group)
			}
		}
	}
	exclude(d, "permissions.allow", claudeTools)
}

type ownHook struct{ group, path string }

// ownHooks finds drover's hooks by their arguments, wherever the binary was.
func ownHooks(d edit.Document, event hookEvent) (found []ownHook) {
	for i := 0; edit.Has(d, fmt.Sprint("hooks.", event.name, ".", i)); i++ {
		group := fmt.Sprint("hooks.", event.name, ".", i)
		for j := 0; edit.Has(d, fmt.Sprint(group, ".hooks.", j)); j++ {
			path, command := fmt.Sprint(group, ".hooks.", j), ""
			if d.Get(path+".command", &command) && strings.Contains(command, " hook "+claudeName+" --home ") {
				found = append(found, ownHook{group, path})
			}
		}
	}
	return found
}
