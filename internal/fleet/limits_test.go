package fleet

import (
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/ledger/store"
)

func TestLimits(t *testing.T) {
	s, err := store.Open(filepath.Join(t.TempDir(), "db"), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	// addTo adds a remote job of one byte to those that are there.
	addTo := func(live, bytes int) error {
		f := &Fleet{}
		f.Store = s
		f.remoteJobs.live.Store(int64(live))
		f.remoteJobs.orderBytes.Store(int64(bytes))
		_, err := f.add(record{Order: &order{Spawn: &wire.Spawn{Task: "x"}}}, nil, time.Time{})
		return err
	}
	for _, c := range []struct {
		last    int
		refusal error
		try     func(int) error
	}{
		{10_000, wire.Limit, func(remoteJobs int) error { return addTo(remoteJobs-1, 0) }},
		{256 << 20, wire.Limit, func(bytes int) error { return addTo(0, bytes-1) }},
		{16, wire.Invalid, func(terms int) error {
			_, err := parseSelector(strings.Repeat(",a=b", terms)[1:])
			return err
		}},
	} {
		if at, past := c.try(c.last), c.try(c.last+1); at != nil || !errors.Is(past, c.refusal) {
			t.Errorf("%d gives %v, and one more %v", c.last, at, past)
		}
	}
}

func TestAnEndedRemoteJobStaysAsLongAsALocalCommand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for stays, isRead := range map[time.Duration]bool{time.Hour: true, 7 * 24 * time.Hour: false} {
			r := record{CleanupMs: time.Hour.Milliseconds(), Status: remoteStatus{Phase: ended, Exit: &jobdir.Exit{At: int64(now())}}}
			if isRead {
				r.ReadAt = now()
			}
			time.Sleep(stays - time.Millisecond)
			before := r.isExpired()
			if time.Sleep(time.Millisecond); before || !r.isExpired() {
				t.Errorf("it is spent just before %v: %t, and then: %t", stays, before, r.isExpired())
			}
		}
	})
}
