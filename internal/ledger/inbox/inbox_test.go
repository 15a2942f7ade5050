package inbox

import (
	"errors"
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/ledger"
	"github.com/drover/drover/internal/ledger/events"
	"github.com/drover/drover/internal/ledger/store"
)

var notice = drover.Notice{ID: "n", SessionKey: "agent:main:main"}

func emptyInbox(t *testing.T) *Inbox {
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	s, err := store.Open(filepath.Join(t.TempDir(), "db"), log)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	changes := events.New(s)
	in := New(s, ledger.New(s, changes), changes, log)
	if err := s.Write(in.Recount); err != nil {
		t.Fatal(err)
	}
	return in
}

// Whoever has seen that a task has ended must find its notice.
func TestANoticeIsThereFromTheInstantOfItsCommit(t *testing.T) {
	in := emptyInbox(t)
	var (
		found   []drover.Notice
		peekErr error
	)
	err := in.store.Write(func(tx *store.Tx) error {
		tx.OnCommit(func() { found, peekErr = in.Peek(notice.SessionKey) })
		return in.Post(tx, notice, Starter{})
	})
	if len(found) != 1 || errors.Join(err, peekErr) != nil {
		t.Errorf("found %v (%v, %v)", found, err, peekErr)
	}
}

func TestANoticeThatIsRolledBackLeavesNoTrace(t *testing.T) {
	in := emptyInbox(t)
	refused := errors.New("refused")
	err := in.store.Write(func(tx *store.Tx) error { return errors.Join(in.Post(tx, notice, Starter{}), refused) })
	if !errors.Is(err, refused) || in.MayHave(notice.SessionKey) {
		t.Errorf("the session may have a notice after %v", err)
	}
}
