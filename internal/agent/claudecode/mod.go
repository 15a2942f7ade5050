package claudecode

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/drover/drover/internal/client/install/claudemod"
	"github.com/drover/drover/internal/sys/home"
)

// writingMod keeps a session from launching its CLI while another has written half of the mod.
var writingMod sync.Mutex

func modDir(dir home.Dir) string { return filepath.Join(dir.Hooks(), claudemod.Name) }

// writeMod brings the home's copy of drover's mod up to date. Without the mod, a hosted agent could
// give exec a command that the rules deny to Bash.
func writeMod(dir home.Dir) error {
	writingMod.Lock()
	defer writingMod.Unlock()
	return fs.WalkDir(claudemod.Files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		path := filepath.Join(modDir(dir), name)
		if entry.IsDir() {
			return os.MkdirAll(path, 0o700)
		}
		wanted, _ := claudemod.Files.ReadFile(name) // the walk found it
		present, _ := os.ReadFile(path)             // what cannot be read is written again
		if bytes.Equal(present, wanted) {
			return nil
		}
		return os.WriteFile(path, wanted, 0o600)
	})
}
