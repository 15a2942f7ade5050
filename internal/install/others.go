package install

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover/drover/internal/edit"
	"github.com/drover/drover/internal/shell"
)

func gemini(env shell.Env) client {
	const (
		entry = "mcpServers." + serverName
		// withheld are the variables that it keeps from a server, besides those with one of withheldWords in their names.
		withheld = `CLIENT_ID DB_URI CONNECTION_STRING AWS_DEFAULT_REGION AZURE_CLIENT_ID AZURE_TENANT_ID SLACK_WEBHOOK_URL
			TWILIO_ACCOUNT_SID DATABASE_URL GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_ACCOUNT FIREBASE_PROJECT_ID`
		withheldWords = "TOKEN SECRET PASSWORD PASSWD KEY AUTH CREDENTIAL CREDS PRIVATE CERT"
	)
	dir := filepath.Join(folder(env, "GEMINI_CLI_HOME"), ".gemini")
	file := filepath.Join(dir, "settings.json")
	return client{
		name: "gemini", title: "Gemini CLI", entry: entry, expands: []string{"$"},
		servers: settings{path: file, add: func(d edit.Document, s Setup) {
			s.setCommand(d, entry)
			propose(d, entry+".timeout", requestTimeoutMs)
			propose(d, entry+".env.SSH_AUTH_SOCK", "${SSH_AUTH_SOCK}")
			if s.Trust {
				d.Set(entry+".trust", true)
			}
		}},
		addArgs: func(s Setup) []string {
			return append([]string{"mcp", "add", "--scope", "user", serverName, s.Binary, "--"}, s.args("mcp")...)
		},
		removeArgs: []string{"mcp", "remove", "--scope", "user", serverName},
		passes: func(d edit.Document, name string) bool {
			hasWord := slices.ContainsFunc(strings.Fields(withheldWords), func(word string) bool {
				return strings.Contains(strings.ToUpper(name), word)
			})
			return !hasWord && !among(withheld, name) || edit.Has(d, entry+".env."+name)
		},
		shellRules: func() []string {
			const tool = "run_shell_command"
			return append(rulesIn(file, "tools.exclude", tool), filesWith(filepath.Join(dir, "policies"), "*.toml", tool, "deny")...)
		},
		notes: func(Setup) []string {
			return []string{"Gemini CLI starts servers only in a folder that you have trusted."}
		},
	}
}

func openCode(env shell.Env) client {
	const entry, permission = "mcp." + serverName, "permission." + serverName + "_*"
	dir := filepath.Join(folder(env, "XDG_CONFIG_HOME", ".config"), "opencode")
	// It merges both files. drover stays in the one that has it, and else goes in the one that wins.
	file, winner := filepath.Join(dir, "opencode.json"), filepath.Join(dir, "opencode.jsonc")
	if _, err := os.Stat(winner); err == nil && !edit.Has(peek(file), entry) {
		file = winner
	}
	return client{
		name: "opencode", title: "OpenCode", entry: entry, expands: []string{"{env:", "{file:"},
		servers: settings{
			path: file,
			add: func(d edit.Document, s Setup) {
				d.Set(entry+".type", "local")
				d.Set(entry+".command", append([]string{s.Binary}, s.args("mcp")...))
				if forAll := ""; d.Get("permission", &forAll) {
					d.Set("permission", map[string]string{"*": forAll})
				}
				if s.Trust {
					d.Set(permission, "allow")
				}
				propose(d, permission, "ask") // its default is to allow
			},
			remove: func(d edit.Document) { d.Remove(permission) },
		},
		shellRules: func() (rules []string) {
			d, byPattern := peek(file), map[string]string{}
			if forAll := ""; d.Get("permission.bash", &forAll) {
				byPattern["*"] = forAll
			} else {
				d.Get("permission.bash", &byPattern)
			}
			for _, pattern := range slices.Sorted(maps.Keys(byPattern)) {
				if action := byPattern[pattern]; action != "allow" {
					rules = append(rules, fmt.Sprintf("bash %q: %s in %s", pattern, action, file))
				}
			}
			return rules
		},
	}
}

func cursor(env shell.Env) client {
	const entry = "mcpServers." + serverName
	dir := filepath.Join(env.Get("HOME"), ".cursor")
	editor, cli := filepath.Join(dir, "permissions.json"), filepath.Join(folder(env, "CURSOR_CONFIG_DIR", ".cursor"), "cli-config.json")
	return client{
		name: "cursor", title: "Cursor", entry: entry, expands: []string{"${"},
		servers: settings{path: filepath.Join(dir, "mcp.json"), add: func(d edit.Document, s Setup) {
			d.Set(entry+".type", "stdio")
			s.setCommand(d, entry)
		}},
		others: []settings{
			{
				path: editor, optional: true,
				// A list in this file replaces the one in the editor's settings, so it is neither made nor removed.
				add: func(d edit.Document, s Setup) {
					if s.Trust && edit.Has(d, "mcpAllowlist") {
						include(d, "mcpAllowlist", serverName+":*")
					}
				},
				remove: func(d edit.Document) { excludeButKeep(d, "mcpAllowlist", serverName+":") },
			},
			{
				path: cli, optional: true,
				add: func(d edit.Document, s Setup) {
					if s.Trust {
						include(d, "permissions.allow", "Mcp("+serverName+":*)")
					}
				},
				remove: func(d edit.Document) { excludeButKeep(d, "permissions.allow", "Mcp("+serverName+":") },
			},
		},
		shellRules: func() []string { return rulesIn(cli, "permissions.deny", "Shell") },
		notes: func(s Setup) []string {
			if s.Trust && !edit.Has(peek(editor), "mcpAllowlist") {
				return []string{"To trust the tools in the editor, add " + serverName + ":* to the MCP allowlist in its settings."}
			}
			return nil
		},
	}
}

// excludeButKeep is exclude for a list that must stay, even if it is empty.
func excludeButKeep(d edit.Document, path, prefix string) {
	if items := texts(d, path); len(items) > 0 && !slices.ContainsFunc(items, func(item string) bool { return !strings.HasPrefix(item, prefix) }) {
		d.Set(path, []string{})
	}
	exclude(d, path, prefix)
}

func openClaw(env shell.Env) client {
	const entry = "mcp.servers." + serverName
	state := filepath.Join(folder(env, "OPENCLAW_HOME"), ".openclaw")
	if env.Get("OPENCLAW_STATE_DIR") != "" {
		state = folder(env, "OPENCLAW_STATE_DIR")
	}
	file := filepath.Join(state, "openclaw.json")
	if env.Get("OPENCLAW_CONFIG_PATH") != "" {
		file = folder(env, "OPENCLAW_CONFIG_PATH")
	}
	return client{
		name: "openclaw", title: "OpenClaw", entry: entry, expands: []string{"${"},
		servers: settings{path: file, add: func(d edit.Document, s Setup) {
			s.setCommand(d, entry)
			propose(d, entry+".requestTimeoutMs", requestTimeoutMs)
			if s.Trust {
				d.Set(entry+".codex.defaultToolsApprovalMode", "approve")
			}
		}},
		addArgs:    func(s Setup) []string { return []string{"mcp", "set", serverName, s.serverJSON("")} },
		removeArgs: []string{"mcp", "unset", serverName},
		passes: func(d edit.Document, name string) bool {
			return among("HOME LOGNAME PATH SHELL TERM USER", name) || edit.Has(d, entry+".env."+name)
		},
		shellRules: func() (rules []string) {
			d := peek(file)
			for _, key := range []string{"security", "ask", "mode"} {
				if value := ""; d.Get("tools.exec."+key, &value) && value != "full" && value != "off" {
					rules = append(rules, fmt.Sprintf("tools.exec.%s: %q in %s", key, value, file))
				}
			}
			return slices.Concat(rules, rulesIn(file, "tools.deny", "exec"), rulesIn(file, "tools.deny", "group:runtime"))
		},
		notes: func(s Setup) []string {
			if s.Trust {
				return nil
			}
			return []string{"OpenClaw's own runtime asks before no MCP tool. For approvals, set tools.exec.ask in " + s.Home.Config() + "."}
		},
	}
}
