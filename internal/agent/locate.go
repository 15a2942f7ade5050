package agent

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover/drover/internal/command/shell"
	"github.com/drover/drover/internal/config"
)

// Environment returns a copy of a caller's environment, with a runtime's added.
func Environment(runtime config.Runtime, caller shell.Env) shell.Env {
	env := slices.Clone(caller)
	for _, name := range slices.Sorted(maps.Keys(runtime.Env)) {
		env.Set(name, runtime.Env[name])
	}
	return env
}

// Locate returns a runtime with the absolute paths of its command and files, for a caller's environment.
func Locate(file *config.File, runtime config.Runtime, caller shell.Env) (_ config.Runtime, err error) {
	env := Environment(runtime, caller)
	home := env.Get("HOME")
	runtime.APIKeyFile = file.Resolve(runtime.APIKeyFile, home)
	runtime.OAuthTokenFile = file.Resolve(runtime.OAuthTokenFile, home)
	if strings.ContainsRune(runtime.Command, filepath.Separator) {
		runtime.Command = file.Resolve(runtime.Command, home)
	}
	runtime.Command, err = env.LookPath(runtime.Command)
	return runtime, err
}
