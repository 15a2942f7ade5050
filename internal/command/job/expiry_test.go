package job

import (
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/sys/home"
)

func TestFinishedCommandsExpire(t *testing.T) {
	const cleanup, day = 30 * time.Minute, 24 * time.Hour
	read, unread := jobdir.Marks{Listed: true, EndingRead: true}, jobdir.Marks{Listed: true}
	for name, c := range map[string]struct {
		age   time.Duration
		marks jobdir.Marks
		stays bool
	}{
		"read and recent":       {cleanup - 5*time.Minute, read, true},
		"read and old":          {cleanup, read, false},
		"unread for six days":   {6 * day, unread, true},
		"unread for seven days": {7 * day, unread, false},
		"removed":               {0, jobdir.Marks{Listed: true, Removed: true}, false},
	} {
		t.Run(name, func(t *testing.T) {
			const id = "finished"
			dir := home.Dir(t.TempDir())
			if err := os.MkdirAll(dir.Job(id), 0o700); err != nil {
				t.Fatal(err)
			}
			at := time.Now().Add(-c.age).UnixMilli()
			for file, content := range map[string]any{
				jobdir.RecordFile: jobdir.Record{Version: jobdir.Version, ID: id, CleanupMs: cleanup.Milliseconds()},
				jobdir.StateFile:  jobdir.State{ID: id, Exit: &jobdir.Exit{Reason: jobdir.Exited, Code: new(0), At: at}, DoneAt: at},
				jobdir.MarksFile:  c.marks,
			} {
				if err := jobdir.Store(dir.Job(id), file, content); err != nil {
					t.Fatal(err)
				}
			}
			// Not Open, which would start this test binary as a keeper.
			m := &Manager{home: dir, log: slog.New(slog.DiscardHandler), jobs: map[string]*Job{}}
			m.sweeper.init(Unlimited)
			if err := m.adopt(); err != nil {
				t.Fatal(err)
			}

			if visible := m.Get(id) != nil; visible != c.stays {
				t.Errorf("visible is %t", visible)
			}
			m.sweep()
			if _, err := os.Stat(dir.Job(id)); (err == nil) != c.stays {
				t.Errorf("looking for its folder gives %v", err)
			}
		})
	}
}
