package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"modernc.org/sqlite"
)

// Deleted text could outlive its row in three places, and each has its remedy:
//
//   - in free pages and cells, which SQLite's secure_delete zeroes;
//   - in the write-ahead log, which a scrub truncates soon after each write;
//   - in the unused middle of a page, where SQLite leaves a copy of a row that
//     it has moved. Only a VACUUM clears those, so it is kept for what is private.
const (
	// scrubDelay lets writes that come together share one scrub, which syncs the database's file.
	scrubDelay = time.Second
	// vacuumRest is how many times its own duration must pass after a VACUUM, during which nothing can be written.
	vacuumRest = 20
)

var errScrubLater = errors.New("the ledger cannot be scrubbed yet")

// DeletesPrivateText says that the transaction deletes a secret or a transcript.
// No copy of that may stay in the files.
func (tx *Tx) DeletesPrivateText() { tx.deletesPrivateText = true }

// Scrub takes what was deleted out of the files now, and not only after scrubDelay.
func (s *Store) Scrub() {
	_, _ = s.try((*database).scrub) // the last write has set the timer, which tries until it succeeds
}

// scrubSoon has the database scrubbed after scrubDelay, unless that is planned already.
func (s *Store) scrubSoon() {
	if s.scrubIsDue.Swap(true) {
		return
	}
	time.AfterFunc(scrubDelay, func() {
		s.scrubIsDue.Store(false)
		// A database that is closed has no log, and a damaged or vanished one is replaced at its next use.
		db, err := s.try((*database).scrub)
		if db != nil && err != nil && !isDamage(err) && !isVanishing(err) {
			s.scrubSoon()
		}
	})
}

func (db *database) scrub() error {
	db.writing.Lock()
	defer db.writing.Unlock()
	if err := db.checkBeforeWriting(); err != nil {
		return err
	}
	defer db.noteFiles()
	err := errScrubLater
	if !db.needsVacuum || !time.Now().Before(db.nextVacuumAt) {
		err = db.vacuumIfNeeded()
	}
	return errors.Join(err, db.truncateLog())
}

func (db *database) vacuumIfNeeded() error {
	if db == nil || !db.needsVacuum {
		return nil
	}
	conn, err := db.writer.Conn(context.Background())
	if err != nil {
		return err
	}
	defer conn.Close()
	err = conn.Raw(func(driverConn any) error {
		driverConn.(sqlite.HookRegisterer).RegisterCommitHook(nil) // that of a failed transaction forbids every commit
		return nil
	})
	if err != nil {
		return err
	}
	began := time.Now()
	_, err = conn.ExecContext(context.Background(), "VACUUM")
	db.needsVacuum = err != nil
	db.nextVacuumAt = time.Now().Add(vacuumRest * time.Since(began))
	return err
}

func (db *database) truncateLog() error {
	// Writers wait meanwhile, so a long query of another program is not waited for.
	const timeoutMs = 50
	_, err := db.writer.Exec(fmt.Sprintf("PRAGMA busy_timeout = %d", timeoutMs))
	if err != nil {
		return err
	}
	var isBusy bool
	var pages, moved int
	err = db.writer.QueryRow("PRAGMA wal_checkpoint(TRUNCATE)").Scan(&isBusy, &pages, &moved)
	if err == nil && isBusy {
		err = errScrubLater
	}
	_, restoreErr := db.writer.Exec(fmt.Sprintf("PRAGMA busy_timeout = %d", busyTimeoutMs))
	return errors.Join(err, restoreErr)
}
