package install

import (
	"net/url"
	"os"
	"path/filepath"

	"github.com/drover/drover/internal/client/edit"
	"github.com/drover/drover/internal/client/shellrules"
	"github.com/drover/drover/internal/command/shell"
)

func openCode(env shell.Env) client {
	const entry, permission = "mcp." + serverName, "permission." + serverName + "_*"
	dir := filepath.Join(folder(env, "XDG_CONFIG_HOME", ".config"), "opencode")
	// OpenCode merges both files. drover stays in the one that has it, and otherwise goes in the one that wins.
	file, winner := filepath.Join(dir, "opencode.json"), filepath.Join(dir, "opencode.jsonc")
	if _, err := os.Stat(winner); err == nil && !edit.Has(peek(file), entry) {
		file = winner
	}
	return client{
		name: shellrules.OpenCode, title: "OpenCode", entry: entry, expands: []string{"{env:", "{file:"},
		servers: settings{
			path: file,
			add: func(d edit.Document, s Setup) {
				d.Set(entry+".type", "local")
				d.Set(entry+".command", append([]string{s.Binary}, s.guardedArgs(shellrules.OpenCode)...))
				plugin := url.URL{Scheme: "file", Path: shellrules.PluginFolder(s.Home, shellrules.OpenCode)}
				listPlugin(d, "plugin", plugin.String(), shellrules.OpenCode)
				if forAll := ""; d.Get("permission", &forAll) {
					d.Set("permission", map[string]string{"*": forAll})
				}
				if s.Trust {
					d.Set(permission, "allow")
				}
				setDefault(d, permission, "ask") // its default is to allow
			},
			remove: func(d edit.Document) {
				d.Remove(permission)
				listPlugin(d, "plugin", "", shellrules.OpenCode)
			},
		},
	}
}
