package store

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func filesHold(path, text string) bool {
	database, _ := os.ReadFile(path)
	log, _ := os.ReadFile(path + "-wal") // there may be none
	return bytes.Contains(database, []byte(text)) || bytes.Contains(log, []byte(text))
}

func TestWhatIsDeletedLeavesTheFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "db")
		s, err := Open(path, quiet)
		check(t, err)
		defer s.Close()
		write := func(f func(*Tx) error) { check(t, s.Write(f)) }
		// Rows of all sizes, among others that stay, so that pages split, merge and overflow.
		random := rand.New(rand.NewPCG(1, 2))
		write(func(tx *Tx) (err error) {
			for i := 0; i < 3000 && err == nil; i++ {
				session := fmt.Sprint("s", random.IntN(4))
				body := strings.Repeat("walnut-of-"+session+" ", 1+random.IntN(1<<random.IntN(10)))
				_, err = tx.Exec(`INSERT INTO messages (session, run_id, body) VALUES (?, '', ?)`, session, body)
			}
			return err
		})
		for i, session := range []string{"s0", "s1", "s2"} {
			write(func(tx *Tx) error {
				tx.DeletesPrivateText()
				_, err := tx.Exec(`DELETE FROM messages WHERE session = ?`, session)
				return err
			})
			_ = s.Write(func(*Tx) error { return os.ErrInvalid }) // a failed transaction is no obstacle
			switch i {
			case 0:
				s.Scrub()
			case 1:
				time.Sleep(2 * scrubDelay)
			default:
				check(t, s.Close())
			}
			if filesHold(path, "walnut-of-"+session) {
				t.Errorf("the messages of %s are still in the files", session)
			}
		}
		if !filesHold(path, "walnut-of-s3") {
			t.Error("the messages that were kept are not in the files")
		}
	})
}
