package fleet

import (
	"log/slog"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/ledger/store"
)

func TestACallWhoseReplyWasLostFindsItsJobAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, err := store.Open(filepath.Join(t.TempDir(), "db"), slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		f := &Fleet{Options: Options{Store: s, Jobs: &job.Manager{}}, life: t.Context()}
		if err := f.loadRemoteJobs(); err != nil {
			t.Fatal(err)
		}
		e, err := f.add(record{Session: "session", Call: "call"}, nil, time.Now())
		if err != nil {
			t.Fatal(err)
		}
		e.endUnsaved(remoteStatus{Phase: ended, Exit: &jobdir.Exit{}})
		e.answered(false)
		if f.remoteJobs.repeated("session", "call", "") != e {
			t.Error("the same call would run it again")
		}
		time.Sleep(retryWindow)
		synctest.Wait()
		if f.remoteJobs.get(e.load().ID) != nil {
			t.Error("it is kept though its call has not come again")
		}
		if _, err := f.add(record{Session: "session", Call: "call"}, nil, time.Now()); err == nil {
			t.Error("a late retry runs it again")
		}
	})
}
