package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"modernc.org/sqlite"
)

// migrations run in the order of their names, each once. A released one never changes.
//
//go:embed migrations/*.sql
var migrations embed.FS

// oldestReader is the database's format, its user_version: a drover that knows this many migrations can use it.
// Raise it with a migration that such a drover could not ignore. Until then, a `drover mcp` from before an upgrade
// can still start a daemon from its own binary.
const oldestReader = 7

// ErrNewer means that a later drover has written the database.
var ErrNewer = errors.New("it was written by a newer drover")

const (
	maxReaders = 4
	// maxPath is SQLite's 512, less room for the suffix of its journal.
	maxPath = 504
	// Only another program can hold the database, so there is no point in waiting long.
	busyTimeoutMs = 1000
	// One writer, which takes its lock at once, never has to give up halfway.
	// Without fullfsync, macOS leaves a commit in the drive's cache.
	forWriting = "_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=fullfsync(1)" +
		"&_pragma=journal_size_limit(4194304)&_pragma=secure_delete(ON)"
	forReading = "mode=ro"
)

type database struct {
	writer, readers *sql.DB
	// realPath is path without links, which is where SQLite puts its other files.
	path, realPath string
	files          atomic.Pointer[files]

	writing      sync.Mutex // also guards the fields below
	needsVacuum  bool
	nextVacuumAt time.Time
}

func open(path string) (_ *database, err error) {
	steps, err := migrations.ReadDir("migrations")
	if err != nil {
		return nil, err
	}
	if len(path) > maxPath {
		return nil, fmt.Errorf("SQLite takes a path of at most %d bytes; use a shorter --home", maxPath)
	}
	version, logged, err := inspect(path)
	if err != nil {
		return nil, err
	}
	db := &database{path: path}
	defer func() {
		if err != nil {
			_ = db.close() // the first error is the cause
		}
	}()
	if db.readers, err = connect(path, forReading, maxReaders); err != nil {
		return nil, err
	}
	if logged && version <= len(steps) {
		if err := db.readers.QueryRow("PRAGMA user_version").Scan(&version); err != nil {
			return nil, err
		}
	}
	if version < 0 {
		return nil, fmt.Errorf("%w: its format is %d", errDamaged, version)
	} else if version > len(steps) {
		const format = "%w (format %d; this one knows %d); use that drover, or another --home"
		return nil, fmt.Errorf(format, ErrNewer, version, len(steps))
	}
	if db.writer, err = connect(path, forWriting, 1); err != nil {
		return nil, err
	}
	done, err := db.migrationsDone(version)
	if err != nil {
		return nil, err
	}
	if done < len(steps) {
		if err := db.migrate(steps[done:], len(steps)); err != nil {
			return nil, err
		}
	}
	if db.realPath, err = filepath.EvalSymlinks(path); err != nil {
		return nil, err
	}
	db.noteFiles()
	return db, nil
}

func connect(path, options string, connections int) (*sql.DB, error) {
	options = fmt.Sprintf("_pragma=busy_timeout(%d)&%s", busyTimeoutMs, options)
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: options}).String())
	if err == nil {
		db.SetMaxOpenConns(connections)
	}
	return db, err
}

// transact commits all that f does, or none of it. After an I/O error or on a full disk, SQLite may
// roll back by itself, and would then commit each further statement of f alone. The hook forbids that.
func (db *database) transact(f func(*sql.Tx) error) error {
	conn, err := db.writer.Conn(context.Background())
	if err != nil {
		return err
	}
	defer conn.Close()
	var veto int32 = 1
	if err := conn.Raw(func(driverConn any) error {
		driverConn.(sqlite.HookRegisterer).RegisterCommitHook(func() int32 { return veto })
		return nil
	}); err != nil {
		return err
	}
	tx, err := conn.BeginTx(context.Background(), nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after a commit
	if err := f(tx); err != nil {
		return err
	}
	veto = 0
	return tx.Commit()
}

// migrationsDone counts the migrations that have run. Without the table, the format is that count.
func (db *database) migrationsDone(format int) (done int, err error) {
	var hasTable bool
	err = db.writer.QueryRow(`SELECT count(*) FROM sqlite_schema WHERE name = 'migrations'`).Scan(&hasTable)
	if err != nil || !hasTable {
		return format, err
	}
	err = db.writer.QueryRow(`SELECT max(done) FROM migrations`).Scan(&done)
	return done, err
}

// migrate takes all the steps or none. total is the number of migrations that have run after that.
func (db *database) migrate(steps []fs.DirEntry, total int) error {
	return db.transact(func(tx *sql.Tx) error {
		for _, step := range steps {
			script, err := migrations.ReadFile("migrations/" + step.Name())
			if err == nil {
				_, err = tx.Exec(string(script))
			}
			if err != nil {
				return fmt.Errorf("migration %s: %w", step.Name(), err)
			}
		}
		_, err := tx.Exec(fmt.Sprintf(`
			CREATE TABLE IF NOT EXISTS migrations (done INTEGER NOT NULL) STRICT;
			INSERT INTO migrations VALUES (%d);
			PRAGMA user_version = %d`, total, oldestReader))
		return err
	})
}

// close closes the writer last, so that it folds the log into the database.
func (db *database) close() (err error) {
	if db == nil {
		return nil
	}
	for _, pool := range []*sql.DB{db.readers, db.writer} {
		if pool != nil {
			err = errors.Join(err, pool.Close())
		}
	}
	return err
}
