package store

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// backup returns the path of a closed database that holds the number 7.
func backup(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "backup")
	s := opened(t, path)
	check(t, execute(s, addEvent, "7"))
	check(t, s.Close())
	return path
}

func TestNothingIsAcceptedIntoFilesThatHaveVanished(t *testing.T) {
	remove := func(suffixes ...string) func(string) error {
		return func(path string) (err error) {
			for _, suffix := range suffixes {
				err = errors.Join(err, os.Remove(path+suffix))
			}
			return err
		}
	}
	for name, c := range map[string]struct {
		meddle func(path string) error
		want   []int
		isLoss bool
	}{
		"all deleted":   {remove("", "-wal", "-shm"), []int{2}, true},
		"main deleted":  {remove(""), []int{2}, true},
		"log deleted":   {remove("-wal"), []int{1, 2}, false},
		"index deleted": {remove("-shm"), []int{1, 2}, false},
		"replaced":      {func(path string) error { return os.Rename(backup(t), path) }, []int{7, 2}, true},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "db")
			s := opened(t, path)
			s.scrubIsDue.Store(true) // so that the files stand still while they are copied
			check(t, execute(s, addEvent, "1"))
			replacements := 0
			s.OnReplace(func() { replacements++ })
			check(t, c.meddle(path))
			check(t, execute(s, addEvent, "2"))
			if isLoss := s.Loss() != ""; isLoss != c.isLoss || replacements != 1 {
				t.Errorf("the loss is %q, after %d replacements", s.Loss(), replacements)
			}
			// A copy has what a crash would leave.
			crashed := t.TempDir()
			check(t, os.CopyFS(crashed, os.DirFS(filepath.Dir(path))))
			expect(t, opened(t, filepath.Join(crashed, "db")), c.want...)
		})
	}
}

func TestADatabaseThatIsMovedAwayIsLeftWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	s := opened(t, path)
	check(t, execute(s, addEvent, "1"))
	check(t, os.Rename(path, path+".moved"))
	expect(t, s)
	expect(t, opened(t, path+".moved"), 1)
}

func TestClosingLeavesNoLogForAReplacement(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	s := opened(t, path)
	check(t, execute(s, addEvent, "1"))
	check(t, os.Rename(backup(t), path))
	check(t, s.Close())
	expect(t, s, 7)
}

func TestACopyOverAnIdleDatabaseIsOpened(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	s := opened(t, path)
	check(t, execute(s, addEvent, strings.Repeat(" ", 100_000)+"1"))
	expect(t, s, 1)
	s.Scrub()
	old, err := os.ReadFile(backup(t))
	check(t, err)
	check(t, os.WriteFile(path, old, 0o600))
	check(t, execute(s, addEvent, "2"))
	expect(t, s, 7, 2)
}

func TestACopyThatDoesNotFitTheLogIsDamage(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	s := opened(t, path)
	s.scrubIsDue.Store(true) // so that the log is not emptied meanwhile
	check(t, execute(s, addEvent, strings.Repeat(" ", 100_000)+"1"))
	check(t, s.Close())
	check(t, execute(s, addEvent, "2"))
	old, err := os.ReadFile(backup(t))
	check(t, err)
	check(t, os.WriteFile(path, old, 0o600))
	check(t, execute(s, addEvent, "3"))
	if s.Damage() == "" {
		t.Error("no damage is reported")
	}
	check(t, s.Close())
	expect(t, s, 3)
}

func TestTheNextOwnersDatabaseIsNotOpened(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	s := opened(t, path)
	check(t, execute(s, addEvent, "1"))
	s.OpenOnlyIf(func() bool { return false })
	check(t, os.Rename(backup(t), path))
	for range 2 {
		if execute(s, addEvent, "2") == nil {
			t.Error("a write was accepted")
		}
	}
	expect(t, opened(t, path), 7)
}
