package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover/drover/internal/config"
)

// Configured narrows rights to the configuration's sandbox. userHome is what ~ means to the caller.
func Configured(rights Rights, settings config.Sandbox, userHome string) Rights {
	ownHome := os.Getenv("HOME")
	if !filepath.IsAbs(userHome) {
		userHome = ownHome
	}
	return Narrow(rights, Rights{
		Confined: true, ReadOnly: settings.ReadOnly, Network: settings.Network,
		Writable: expand(settings.Writable, rights.Workspace, userHome),
		Hidden:   expand(settings.Hidden, rights.Workspace, userHome, ownHome), // so that another HOME uncovers nothing
	})
}

// Declared narrows rights to the sandbox that a client says it has, given as
// Codex's name for the mode. The name does not say what else the user has allowed,
// so neither the network nor another folder is opened.
func Declared(rights Rights, mode string, settings config.Sandbox, userHome string) Rights {
	if mode == "" || mode == "danger-full-access" || mode == "external-sandbox" || !settings.Inherit {
		return rights
	}
	rights = Configured(rights, config.Sandbox{Hidden: settings.Hidden, ReadOnly: mode != "workspace-write"}, userHome)
	rights.Declared = true
	return rights
}

// expand makes paths absolute. It keeps "..", whose meaning depends on the links before it.
func expand(paths []string, workspace string, homes ...string) (expanded []string) {
	for _, path := range paths {
		bases := []string{workspace}
		if rest, ok := strings.CutPrefix(path, "~"); ok {
			path, bases = rest, homes
		} else if filepath.IsAbs(path) {
			bases = []string{"/"}
		}
		for _, base := range bases {
			if filepath.IsAbs(base) {
				expanded = append(expanded, strings.TrimSuffix(base, "/")+"/"+strings.Trim(path, "/"))
			}
		}
	}
	slices.Sort(expanded)
	return slices.Compact(expanded)
}
