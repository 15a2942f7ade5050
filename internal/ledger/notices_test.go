package ledger

import (
	"errors"
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/ledger/store"
)

var notice = drover.Notice{ID: "n", SessionKey: "agent:main:main"}

func emptyInbox(t *testing.T) *Ledger {
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	s, err := store.Open(filepath.Join(t.TempDir(), "db"), log)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	l := New(s, log)
	if err := s.Write(l.Recount); err != nil {
		t.Fatal(err)
	}
	return l
}

// Whoever has seen that a task has ended must find its notice.
func TestANoticeIsThereFromTheInstantOfItsCommit(t *testing.T) {
	l := emptyInbox(t)
	var (
		found   []drover.Notice
		peekErr error
	)
	err := l.store.Write(func(tx *store.Tx) error {
		tx.OnCommit(func() { found, peekErr = l.Peek(notice.SessionKey) })
		return l.Post(tx, notice, Starter{})
	})
	if len(found) != 1 || errors.Join(err, peekErr) != nil {
		t.Errorf("found %v (%v, %v)", found, err, peekErr)
	}
}

func TestANoticeThatIsRolledBackLeavesNoTrace(t *testing.T) {
	l := emptyInbox(t)
	refused := errors.New("refused")
	err := l.store.Write(func(tx *store.Tx) error { return errors.Join(l.Post(tx, notice, Starter{}), refused) })
	if !errors.Is(err, refused) || l.MayHave(notice.SessionKey) {
		t.Errorf("the session may have a notice after %v", err)
	}
}
