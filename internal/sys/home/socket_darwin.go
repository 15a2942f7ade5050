package home

import (
	"os"
	"path/filepath"
)

func shortcut(dir string) (path string, release func(), err error) {
	private, err := os.MkdirTemp("/tmp", "drover") // $TMPDIR is long on macOS
	if err != nil {
		return "", nil, err
	}
	release = func() { _ = os.RemoveAll(private) }
	path = filepath.Join(private, "home")
	if err := os.Symlink(dir, path); err != nil {
		release()
		return "", nil, err
	}
	return path, release, nil
}
