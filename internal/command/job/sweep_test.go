package job

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/sys/home"
)

func TestWhichLogsAreEvicted(t *testing.T) {
	const limit = 1000
	type command struct {
		kind    string
		bytes   int64
		evicted bool
	}
	for name, oldestFirst := range map[string][]command{
		"servers leave an unread log":      {{"running", 3000, false}, {"unread", 900, false}},
		"servers leave read logs a share":  {{"running", 3000, false}, {"read", 200, true}, {"read", 200, false}},
		"a read log goes before an unread": {{"unread", 600, false}, {"read", 600, true}},
		"the largest unread log goes":      {{"unread", 10, false}, {"unread", 995, true}, {"unread", 20, false}},
	} {
		t.Run(name, func(t *testing.T) {
			m := &Manager{home: home.Dir(t.TempDir()), log: slog.New(slog.DiscardHandler), jobs: map[string]*Job{}}
			m.sweeper.init(limit)
			for i, c := range oldestFirst {
				record := jobdir.Record{ID: fmt.Sprint(i), CleanupMs: time.Hour.Milliseconds()}
				state := jobdir.State{ID: record.ID}
				state.Log.Stored = c.bytes
				if c.kind != "running" {
					state.Exit = &jobdir.Exit{Reason: jobdir.Exited}
					state.DoneAt = time.Now().UnixMilli() + int64(i)
				}
				m.registerLocked(m.newJob(record, state, jobdir.Marks{Listed: true, EndingRead: c.kind == "read"}))
			}
			m.sweep()
			for i, c := range oldestFirst {
				if evicted := m.Get(fmt.Sprint(i)).Snapshot().Evicted; evicted != c.evicted {
					t.Errorf("command %d: evicted is %t", i, evicted)
				}
			}
		})
	}
}
