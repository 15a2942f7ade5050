package e2e

import (
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/ledger"
	"github.com/drover/drover/internal/ledger/store"
	"github.com/drover/drover/internal/sys/home"
)

// agedHome is a home with a history.
type agedHome struct {
	dir home.Dir
}

func orFatal(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// newAgedHome has so many ended tasks, the newest of which still have their folders.
func newAgedHome(b *testing.B, tasks, folders int) agedHome {
	b.Helper()
	h := agedHome{home.Dir(b.TempDir())}
	b.Cleanup(func() { h.drover(b, "stop") })
	s, err := store.Open(h.dir.Database(), slog.Default())
	orFatal(b, err)
	l := ledger.New(s, slog.Default())
	orFatal(b, s.Write(func(tx *store.Tx) error {
		for i := range tasks {
			id, session, at := fmt.Sprintf("j%09d", i), fmt.Sprint("agent:main:conv:", i%100), time.Now().UnixMilli()-int64(tasks-i)
			task := drover.Task{
				ID: ledger.TaskID("exec:" + id), RunID: "exec:" + id, SourceID: id, Runtime: "cli", Kind: "exec", Status: drover.TaskRunning,
				OwnerKey: session, RequesterSessionKey: session, ScopeKind: "session", AgentID: "main", RequesterAgentID: "main",
				Label: "CLI command", Description: "Background CLI command", ProgressSummary: "Command running",
				DeliveryStatus: ledger.DeliveryNotApplicable, NotifyPolicy: "silent", CreatedAt: drover.Instant(at), StartedAt: drover.Instant(at),
			}
			_, err := l.Record(tx, task, nil)
			orFatal(b, err)
			task.Status, task.EndedAt, task.TerminalSummary, task.Detail = drover.TaskSucceeded, task.CreatedAt, "Command completed", &drover.TaskDetail{ExitCode: new(0)}
			_, err = l.Record(tx, task, nil)
			if orFatal(b, err); i >= tasks-folders {
				folder := h.dir.Job(id)
				orFatal(b, os.MkdirAll(folder, 0o700))
				orFatal(b, jobdir.Store(folder, jobdir.RecordFile, jobdir.Record{Version: jobdir.Version, ID: id, Session: session, Background: true, StartedAt: at}))
				orFatal(b, jobdir.Store(folder, jobdir.StateFile, jobdir.State{ID: id, Exit: &jobdir.Exit{Reason: jobdir.Exited, Code: new(0), At: at}, DoneAt: at}))
			}
		}
		return nil
	}))
	orFatal(b, s.Close())
	return h
}

func (h agedHome) drover(b *testing.B, args ...string) {
	b.Helper()
	cmd := exec.Command(binary, args...)
	cmd.Env = []string{"DROVER_HOME=" + string(h.dir), "HOME=" + string(h.dir)}
	if output, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("drover %v: %v\n%.2000s", args, err, output)
	}
}

func (h agedHome) dial(b *testing.B) *drover.Client {
	b.Helper()
	h.drover(b, "call", "tasks.list")
	client, err := drover.Dial(drover.Options{Home: string(h.dir), Binary: binary})
	orFatal(b, err)
	b.Cleanup(func() { client.Close() })
	return client
}

// BenchmarkLedger has a size of 100 too, since that fills a page, which an empty ledger cannot.
func BenchmarkLedger(b *testing.B) {
	for _, size := range []struct{ tasks, folders int }{{0, 0}, {100, 0}, {50_000, 0}, {50_000, 10_000}} {
		b.Run(fmt.Sprintf("tasks=%d,folders=%d", size.tasks, size.folders), func(b *testing.B) {
			h := newAgedHome(b, size.tasks, size.folders)
			b.Run("start-up", func(b *testing.B) { // from no daemon to an answer that waits for the reconciliation
				for b.Loop() {
					h.drover(b, "call", "tasks.list", `{"limit": 1}`)
					b.StopTimer()
					h.drover(b, "stop")
					b.StartTimer()
				}
			})
			if size.folders > 0 { // they cost only the start
				return
			}
			client := h.dial(b)
			b.Run("drover-call", func(b *testing.B) {
				for b.Loop() {
					h.drover(b, "call", "tasks.list")
				}
			})
			for _, c := range []struct {
				name   string
				client *drover.Client
				filter drover.TaskFilter
			}{
				{"page", client, drover.TaskFilter{}},
				{"one", client, drover.TaskFilter{Limit: 1}},
				{"running", client.As(drover.Caller{Session: "conv:1"}), drover.TaskFilter{Status: drover.TaskRunning, Runtime: "cli"}},
			} {
				b.Run(c.name, func(b *testing.B) {
					for b.Loop() {
						_, err := c.client.Tasks(b.Context(), c.filter)
						orFatal(b, err)
					}
				})
			}
		})
	}
}

// BenchmarkIdleDaemon reports the CPU time that the daemon's threads use in each second of doing nothing.
func BenchmarkIdleDaemon(b *testing.B) {
	status, err := newAgedHome(b, 50_000, 0).dial(b).Status(b.Context())
	orFatal(b, err)
	used := func() (total time.Duration) {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", status.PID))
		for _, path := range threads {
			text, err := os.ReadFile(path)
			orFatal(b, err)
			var onCPU time.Duration
			_, err = fmt.Sscanf(string(text), "%d", &onCPU)
			orFatal(b, err)
			total += onCPU
		}
		if total == 0 {
			b.Skip("this kernel keeps no schedstat")
		}
		return total
	}
	time.Sleep(time.Second) // the warm keepers start
	before := used()
	for b.Loop() {
		time.Sleep(time.Second)
	}
	b.ReportMetric(float64((used()-before).Microseconds())/b.Elapsed().Seconds(), "cpu-µs/s")
}
