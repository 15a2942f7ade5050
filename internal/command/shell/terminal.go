package shell

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover/drover/internal/sys/lazyregexp"
)

// maxScriptsSearched bounds the files that are opened for one command.
const maxScriptsSearched = 16

// ignoreHangUp is for a command on a terminal that detaches a job.
//
// When the shell exits, the kernel sends SIGHUP to its process group. In `nohup x &` that is usually before
// nohup has started. A signal that the shell ignores is ignored by its jobs from their first instant.
const ignoreHangUp = "trap '' HUP"

// keepIgnoring is the option without which zsh would give its jobs the signal back.
const keepIgnoring = "posix_traps"

var detaching = lazyregexp.New(`\b(nohup|setsid|disown)\b`)

// nameTerminal tells gpg where to ask for a passphrase when its input is a pipe, as it is under git.
const nameTerminal = "GPG_TTY=$(command -p tty) && export GPG_TTY || unset GPG_TTY"

// detachesJob reports whether a command, or a function, script or makefile that it names, means a job to outlive it.
func detachesJob(command string, used usage, env *Env) bool {
	if detaching().MatchString(command) || slices.ContainsFunc(used.texts, detaching().MatchString) {
		return true
	}
	paths := scriptsNamedBy(command, env)
	for _, path := range paths[:min(len(paths), maxScriptsSearched)] {
		if !filepath.IsAbs(path) {
			path = filepath.Join(env.Get("PWD"), path)
		}
		if detaching().MatchString(readScript(path)) {
			return true
		}
	}
	return false
}

func scriptsNamedBy(command string, env *Env) (paths []string) {
	if first := firstWords(command); len(first) > 0 {
		path, err := env.LookPath(first[0])
		if err == nil {
			paths = append(paths, path)
		}
	}
	for word := range wordsOf(command) {
		switch {
		case word == "make":
			paths = append(paths, "Makefile")
		case strings.HasPrefix(word, "~/"):
			paths = append(paths, env.Get("HOME")+word[1:])
		case strings.Contains(word, "/") || strings.HasSuffix(word, ".sh"):
			paths = append(paths, word)
		}
	}
	return paths
}
