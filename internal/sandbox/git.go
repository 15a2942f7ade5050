package sandbox

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// maxSubmoduleDepth bounds the search for the git folders of submodules, whose names may have slashes.
const maxSubmoduleDepth = 8

// openRepository lets a command commit, but not choose what git runs on the host.
func (v view) openRepository(workspace string, rights Rights, hidden []place) error {
	if rights.Declared { // Codex keeps these read-only
		for _, name := range []string{".git", ".codex", ".agents"} {
			if err := v.guard(filepath.Join(workspace, name)); err != nil {
				return err
			}
		}
	}
	pointer, common, err := findRepository(workspace)
	if err == nil && pointer != common {
		err = v.guard(pointer)
	}
	if err != nil {
		return err
	}
	if common == "" || slices.ContainsFunc(hidden, func(p place) bool { return within(common, p.path) && !within(workspace, p.path) }) {
		return nil
	}
	if rights.ReadOnly || rights.Declared {
		v[common] = readable
		return nil
	}
	v[common] = writable
	return v.guardGitFolder(common)
}

func (v view) guardGitFolder(dir string) error {
	// What is missing cannot be mounted over, and empty they mean nothing.
	hooks, config := filepath.Join(dir, "hooks"), filepath.Join(dir, "config")
	made := os.Mkdir(hooks, 0o755)
	file, err := os.OpenFile(config, os.O_CREATE|os.O_EXCL, 0o644)
	file.Close()
	for _, err := range []error{made, err} {
		if err != nil && !errors.Is(err, fs.ErrExist) && !errors.Is(err, syscall.EROFS) && isOwn(dir) {
			return err
		}
	}
	paths := []string{hooks, config, filepath.Join(dir, "config.worktree")}
	worktrees, err := subfolders(filepath.Join(dir, "worktrees"))
	if err != nil {
		return err
	}
	for _, worktree := range worktrees {
		paths = append(paths, filepath.Join(worktree, "commondir"), filepath.Join(worktree, "config.worktree"))
	}
	for _, path := range paths {
		if err := v.guard(path); err != nil {
			return err
		}
	}
	return v.guardSubmodules(filepath.Join(dir, "modules"), maxSubmoduleDepth)
}

func (v view) guardSubmodules(dir string, depth int) error {
	modules, err := subfolders(dir)
	for _, module := range modules {
		if info, statErr := os.Lstat(filepath.Join(module, "config")); statErr == nil && !info.IsDir() {
			err = errors.Join(err, v.guardGitFolder(module))
		} else if depth > 0 {
			err = errors.Join(err, v.guardSubmodules(module, depth-1))
		}
	}
	return err
}

// guard makes a path read-only, if it exists and is writable.
func (v view) guard(path string) error {
	p, err := locate(path)
	if link := v.looseLink(p); link != "" {
		return fmt.Errorf("%s must stay read-only, but is a link that a command could replace; put the real thing there (for hooks, core.hooksPath does the same)", link)
	}
	if p.exists && v.at(p.path) == writable {
		v[p.path] = readable
	}
	return err
}

// findRepository returns the .git of the working tree that dir is in, and its
// common git folder. A command can write a .git that names any folder, so one
// counts only if it names the working tree in turn.
func findRepository(dir string) (pointer, common string, err error) {
	for top := dir; top != "/"; top = filepath.Dir(top) {
		pointer = filepath.Join(top, ".git")
		info, err := os.Lstat(pointer)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			return "", "", err
		case owner(info) != os.Geteuid() && top != dir: // as git, which distrusts another user's
			return "", "", nil
		case info.IsDir() && (top == dir || isGitFolder(pointer)):
			return pointer, pointer, nil
		}
		named := pathIn(pointer, "gitdir:")
		if worktrees := filepath.Dir(named); filepath.Base(worktrees) == "worktrees" && pathIn(filepath.Join(named, "gitdir"), "") == pointer {
			common = filepath.Dir(worktrees)
		} else if named != "" && pathIn(filepath.Join(named, "config"), "worktree =") == top { // a submodule
			common = named
		}
		if common != "" && !isGitFolder(common) {
			common = ""
		}
		return pointer, common, nil
	}
	return "", "", nil
}

// pathIn returns where the path leads that follows prefix on a line of a file, or "".
func pathIn(name, prefix string) string {
	const maxBytes = 64 << 10
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	text, _ := io.ReadAll(io.LimitReader(file, maxBytes)) // what cannot be read names nothing
	for line := range strings.Lines(string(text)) {
		if path, ok := strings.CutPrefix(strings.TrimSpace(line), prefix); ok {
			if path = strings.TrimSpace(path); !filepath.IsAbs(path) {
				path = filepath.Dir(name) + "/" + path
			}
			if p, err := locate(path); err == nil && p.exists {
				return p.path
			}
		}
	}
	return ""
}

func isGitFolder(dir string) bool {
	_, headErr := os.Lstat(filepath.Join(dir, "HEAD"))
	_, objectsErr := os.Lstat(filepath.Join(dir, "objects"))
	return headErr == nil && objectsErr == nil
}

// subfolders follows no link.
func subfolders(dir string) (found []string, err error) {
	if info, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return nil, nil
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			found = append(found, filepath.Join(dir, entry.Name()))
		}
	}
	return found, err
}
