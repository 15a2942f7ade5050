package store

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

var quiet = slog.New(slog.DiscardHandler)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func opened(t *testing.T, path string) *Store {
	t.Helper()
	s, err := Open(path, quiet)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	s.scrubIsDue.Store(true) // so no timer empties the log under the test
	return s
}

func execute(s *Store, statement string, args ...any) error {
	return s.Write(func(tx *Tx) error {
		_, err := tx.Exec(statement, args...)
		return err
	})
}

const addEvent = `INSERT INTO events (session, body) VALUES ('', ?)`

func numbers(s *Store) ([]int, error) {
	return Read(s, func(q Querier) ([]int, error) { return Bodies[int](q, `SELECT body FROM events ORDER BY id`) })
}

func expect(t *testing.T, s *Store, want ...int) {
	t.Helper()
	if got, err := numbers(s); err != nil || !slices.Equal(got, want) {
		t.Errorf("the records are %v (%v), want %v", got, err, want)
	}
}

func TestMigrationsAreNumberedInOrderAndRunOnce(t *testing.T) {
	steps, err := migrations.ReadDir("migrations")
	check(t, err)
	for i, step := range steps {
		if !strings.HasPrefix(step.Name(), fmt.Sprintf("%03d_", i+1)) {
			t.Errorf("migration %d is named %s", i+1, step.Name())
		}
	}
	path := filepath.Join(t.TempDir(), "db")
	first := opened(t, path)
	check(t, execute(first, addEvent, "1"))
	check(t, first.Close())
	if version, _, err := inspect(path); version != oldestReader {
		t.Errorf("the format is %d (%v), want %d", version, err, oldestReader)
	}
	expect(t, opened(t, path), 1)
}

func TestATransactionIsWholeOrNothing(t *testing.T) {
	s := opened(t, filepath.Join(t.TempDir(), "db"))
	var committed []int
	for i, failure := range []error{errors.New("no"), nil} {
		err := s.Write(func(tx *Tx) error {
			tx.OnCommit(func() { committed = append(committed, i) })
			_, err := tx.Exec(addEvent, Encoded(i))
			return errors.Join(err, failure)
		})
		if !errors.Is(err, failure) {
			t.Errorf("Write gave %v, want %v", err, failure)
		}
	}
	if expect(t, s, 1); !slices.Equal(committed, []int{1}) {
		t.Errorf("the hooks that ran are %v", committed)
	}
}

func TestANewerFormatThatIsOnlyInTheLogIsRefused(t *testing.T) {
	from, path := filepath.Join(t.TempDir(), "db"), filepath.Join(t.TempDir(), "db")
	check(t, execute(opened(t, from), `PRAGMA user_version = 9999`))
	before := map[string][]byte{}
	for _, suffix := range []string{"", "-wal"} {
		content, err := os.ReadFile(from + suffix)
		check(t, err)
		before[suffix] = content
		check(t, os.WriteFile(path+suffix, content, 0o600))
	}
	if _, err := Open(path, quiet); !errors.Is(err, ErrNewer) {
		t.Errorf("Open gave %v", err)
	}
	for suffix, content := range before {
		if after, err := os.ReadFile(path + suffix); !bytes.Equal(after, content) {
			t.Errorf("db%s has changed (%v)", suffix, err)
		}
	}
}

func TestANegativeFormatIsDamage(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	first := opened(t, path)
	check(t, execute(first, `PRAGMA user_version = -1`))
	check(t, first.Close())
	s := opened(t, path)
	if expect(t, s); s.Damage() == "" {
		t.Error("no damage is reported")
	}
}

func TestReadersThatFindDamageAtOnceMoveItAsideOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	s := opened(t, path)
	check(t, execute(s, addEvent, "not JSON"))
	replaced := 0
	s.OnReplace(func() { replaced++ })
	var readers sync.WaitGroup
	for range 16 {
		readers.Go(func() { expect(t, s) })
	}
	readers.Wait()
	aside, _ := filepath.Glob(path + DamagedSuffix + "*[0-9]")
	if replaced != 1 || len(aside) != 1 || !strings.Contains(s.Damage(), aside[0]) {
		t.Fatalf("it was replaced %d times, and moved to %v: %s", replaced, aside, s.Damage())
	}
	if log, err := os.ReadFile(aside[0] + "-wal"); !bytes.Contains(log, []byte("not JSON")) {
		t.Errorf("its last record is not kept (%v)", err)
	}
	check(t, execute(s, addEvent, "1"))
	expect(t, s, 1)
}

func TestADatabaseThatCannotBeOpenedIsTriedAtEachUse(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "later")
	s := opened(t, filepath.Join(dir, "db"))
	replaced := false
	s.OnReplace(func() { replaced = true })
	if _, err := numbers(s); !strings.Contains(fmt.Sprint(err), dir) {
		t.Errorf("a read gave %v", err)
	}
	check(t, os.Mkdir(dir, 0o700))
	if expect(t, s); !replaced || s.Damage() != "" {
		t.Errorf("replaced is %t, and the damage %q", replaced, s.Damage())
	}
}

func TestTheLongestPathWorks(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	for len(dir) < maxPath-200 {
		dir = filepath.Join(dir, strings.Repeat("x", 100))
	}
	check(t, os.MkdirAll(dir, 0o700))
	longest := filepath.Join(dir, strings.Repeat("x", maxPath-len(dir)-1))
	s := opened(t, longest)
	check(t, execute(s, addEvent, "1"))
	expect(t, s, 1)
	if err := execute(opened(t, longest+"x"), addEvent, "1"); !strings.Contains(fmt.Sprint(err), "at most 504 bytes") {
		t.Errorf("a longer one gives %v", err)
	}
}

// A full disk makes SQLite end the transaction by itself, and run what follows outside any.
func TestNothingIsStoredAfterSQLiteHasRolledBack(t *testing.T) {
	s := opened(t, filepath.Join(t.TempDir(), "db"))
	check(t, execute(s, `PRAGMA max_page_count = 100`))
	err := s.Write(func(tx *Tx) error {
		_, first := tx.Exec(addEvent, "1")
		_, tooLarge := tx.Exec(`INSERT INTO rulings (body) VALUES (?)`, strings.Repeat("2", 1<<20))
		_, last := tx.Exec(addEvent, "3")
		return errors.Join(first, tooLarge, last)
	})
	if !strings.Contains(fmt.Sprint(err), "disk is full") {
		t.Errorf("Write gave %v", err)
	}
	check(t, execute(s, addEvent, "4"))
	expect(t, s, 4)
}

// SQLite ignores a pragma that it does not know.
func TestTheWriterHasItsPragmas(t *testing.T) {
	check(t, opened(t, filepath.Join(t.TempDir(), "db")).Write(func(tx *Tx) error {
		for name, want := range map[string]string{
			"journal_mode": "wal", "synchronous": "2", "fullfsync": "1", "journal_size_limit": "4194304", "busy_timeout": "1000",
		} {
			var got string
			if err := tx.QueryRow("PRAGMA " + name).Scan(&got); err != nil || got != want {
				t.Errorf("%s is %q (%v), want %q", name, got, err, want)
			}
		}
		return nil
	}))
}
