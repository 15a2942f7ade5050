package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/drover/drover/internal/command/shell"
	"github.com/drover/drover/internal/keeper/protocol"
	"github.com/drover/drover/internal/sys/home"
)

const cacheFolder = "/tmp/.cache"

// resolverFiles are what DNS needs. They are often links into /run.
var resolverFiles = []string{"/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf"}

// Confine returns the program that runs program within rights.
func Confine(state home.Dir, rights Rights, program protocol.Program) (protocol.Program, error) {
	if !rights.Confined {
		return program, nil
	}
	confined, err := confine(state, rights, program)
	if err != nil {
		return protocol.Program{}, fmt.Errorf("cannot make the sandbox, so nothing was run: %w", err)
	}
	return confined, nil
}

func confine(state home.Dir, rights Rights, program protocol.Program) (outer protocol.Program, err error) {
	if rights.CodexProfile != "" && rights.Unenforceable == "" {
		return underCodex(state, rights, program)
	}
	if runtime.GOOS != "linux" {
		return outer, errors.New("it needs bubblewrap, which only Linux has; turn off sandbox.mode, or update Codex")
	}
	v, err := viewWithPlaceholders(state, rights)
	if err != nil {
		return outer, err
	}
	path, err := findBubblewrap(v)
	if err != nil {
		return outer, err
	}
	cache, err := openCache(state, rights)
	if err != nil {
		return outer, err
	}
	env := shell.Env(strings.Split(string(program.Env), "\x00"))
	env.Set("TMPDIR", "/tmp")
	env.Set("XDG_CACHE_HOME", cacheFolder)
	inner := program
	inner.Env, inner.Script = []byte(strings.Join(env, "\x00")), nil
	inner.Mounts, err = v.mountsToVerify()
	return protocol.Program{
		Path: path, Args: append(arguments(v, cache, rights.Network), protocol.SandboxInit),
		Dir: []byte("/"), Umask: program.Umask, Script: program.Script, Confined: &inner,
	}, err
}

// arguments returns bubblewrap's command line, up to the program.
func arguments(v view, cache string, network bool) []string {
	// Root would keep its capabilities, and with them could undo the mounts.
	args := []string{
		"bwrap", "--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--as-pid-1",
		"--ro-bind", "/", "/",
	}
	var last []string // a hidden folder becomes read-only once the mounts below it are made
	for _, path := range v.paths() {
		switch a := v[path]; {
		case path == "/proc": // root needs no capability to write the kernel's settings
			args = append(args, "--proc", path, "--ro-bind", "/proc/sys", "/proc/sys")
		case path == "/dev":
			args = append(args, "--dev", path)
		case a == readable:
			args = append(args, "--ro-bind", path, path)
		case a == writable:
			args = append(args, "--bind", path, path)
		case a == private:
			args = append(args, "--tmpfs", path)
		case a == hiddenFolder:
			args = append(args, "--tmpfs", path)
			last = append(last, "--remount-ro", path)
		case a == hiddenFile && isReadAtEveryStart(path):
			args = append(args, "--dev-bind", os.DevNull, path)
		case a == hiddenFile:
			args = append(args, "--ro-bind", os.DevNull, path)
		}
	}
	args = append(args, "--bind", cache, cacheFolder)
	if network {
		args = append(append(args, "--share-net"), resolverMounts(v)...)
	}
	return slices.Concat(args, last, []string{"--"})
}

// isReadAtEveryStart reports whether a hidden file must read as empty, since build tools fail if they cannot open it.
// It goes by the end of the name, because the file may be a link's target in a folder of dotfiles.
func isReadAtEveryStart(path string) bool {
	endings := []string{"netrc", "npmrc", "yarnrc.yml", "pnpm/rc", "credentials.toml", "auth.toml", "gradle.properties"}
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(path, ending) })
}

// resolverMounts makes the files that DNS needs visible again. It mounts each
// file, not its folder, which may also hold sockets.
func resolverMounts(v view) (args []string) {
	made := map[string]bool{}
	isLost := func(path string) bool {
		defer func() { made[path] = true }()
		return v.at(path) == private && !made[path]
	}
	for _, name := range resolverFiles {
		p, err := locate(name)
		if err != nil || !p.exists || v.replaceableLink(p) != "" {
			continue
		}
		for _, l := range p.links {
			if isLost(l.path) {
				args = append(args, "--symlink", l.target, l.path)
			}
		}
		if isLost(p.path) {
			args = append(args, "--ro-bind", p.path, p.path)
		}
	}
	return args
}

// findBubblewrap looks on the daemon's PATH, and passes over what a confined command could have put there.
func findBubblewrap(v view) (string, error) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		path := filepath.Join(dir, "bwrap")
		info, err := os.Stat(path)
		if err != nil || !filepath.IsAbs(path) {
			continue
		}
		isExecutable := info.Mode().IsRegular() && info.Mode()&0o111 != 0
		if !isExecutable || owner(info) != 0 {
			continue
		}
		p, err := locate(path)
		if err == nil && filepath.Base(p.path) == "bwrap" && v.at(p.path) != writable && v.replaceableLink(p) == "" {
			return p.path, nil
		}
	}
	return "", errors.New("bubblewrap is not installed (no bwrap that root owns is on the daemon's PATH); " +
		"install it, as with `apt install bubblewrap`")
}
