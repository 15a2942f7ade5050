package install

import (
	"path/filepath"
	"slices"

	"github.com/drover/drover/internal/edit"
	"github.com/drover/drover/internal/shell"
)

const (
	claudeName  = "claude"
	claudeTools = "mcp__" + serverName + "__"
)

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

func addClaudeSettings(d edit.Document, s Setup) {
	addClaudeHooks(d, s)
	if s.Trust {
		include(d, "permissions.allow", claudeTools+"*")
	}
}

func removeClaudeSettings(d edit.Document) {
	removeClaudeHooks(d)
	exclude(d, "permissions.allow", claudeTools)
}
