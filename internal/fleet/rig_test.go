package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/approvals"
	"github.com/drover/drover/internal/command"
	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/config"
	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/ledger"
	"github.com/drover/drover/internal/ledger/store"
	"github.com/drover/drover/internal/ledger/suspend"
	"github.com/drover/drover/internal/ledger/tracker"
	"github.com/drover/drover/internal/server/tools"
)

const (
	// laptop is the name of the node under test.
	laptop = "laptop"
	// owner starts the commands, and colleague is another conversation that sees them.
	owner, colleague = "agent:main:owner", "agent:main:colleague"

	requesterConfig = `{fleet: {url: "nats://127.0.0.1:1", name: "laptop"}}`
	workerConfig    = `{fleet: {url: "nats://127.0.0.1:1", name: "laptop", tokenFile: "token", ` +
		`serve: true, workspace: ".", maxRunning: 1}}`
)

// rig is one real node, with the real tools and a real database, on a fake network and a fake clock.
type rig struct {
	t       *testing.T
	dir     string
	network *network
	store   *store.Store

	// These belong to the current daemon.
	ledger   *ledger.Ledger
	fleet    *Fleet
	commands *command.Registry
	table    *api.Table
	stop     func()

	calls int
}

func onFakeClock(t *testing.T, json5 string, test func(*testing.T, *rig)) {
	t.Parallel()
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		db, err := store.Open(filepath.Join(dir, "db"), slog.New(slog.DiscardHandler))
		must(t, err)
		defer db.Close()
		r := &rig{t: t, dir: dir, network: newNetwork(), store: db}
		r.configure(json5)
		r.start()
		defer func() { r.stop() }()
		test(t, r)
	})
}

// start does what a new daemon does.
func (r *rig) start() {
	ctx, cancel := context.WithCancel(r.t.Context())
	r.stop = func() {
		cancel()
		synctest.Wait()
	}
	log := slog.New(slog.DiscardHandler)
	file := config.NewFile(filepath.Join(r.dir, "config.json5"))
	gate := suspend.New(r.store, log)
	jobs := &job.Manager{}
	starter := approvals.NewStarter(ctx, &approvals.Store{}, approvals.Options{})
	r.ledger = ledger.New(r.store, log)
	options := Options{Store: r.store, Ledger: r.ledger, Jobs: jobs, Starter: starter, Config: file, Gate: gate, Log: log}
	r.fleet = openOn(ctx, options, r.network.newBus)
	r.commands = command.NewRegistry(jobs, starter)
	r.commands.SetFleet(r.fleet)
	r.table = api.NewTable(file, gate, log)
	tools.Register(r.table, tools.Options{Commands: r.commands, Jobs: jobs, Ledger: r.ledger})
	r.table.Add(r.ledger.Operations()...)
	r.fleet.table = r.table
	r.fleet.resume()
	synctest.Wait()
}

func (r *rig) restart() {
	r.stop()
	r.start()
}

func (r *rig) configure(json5 string) {
	must(r.t, os.WriteFile(filepath.Join(r.dir, "config.json5"), []byte(json5), 0o600))
}

func (*rig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// try calls an operation as a session. Its arguments are JSON less the outer braces, with ' for ".
func (r *rig) try(session, operation, arguments string) (answer wire.Answer[drover.Result], err error) {
	defer synctest.Wait()
	r.calls++
	response := r.table.Invoke(r.t.Context(), api.Request{
		Operation: operation,
		Caller:    wire.Caller{Session: session, Dir: r.dir, Env: []string{}},
		ID:        fmt.Sprint("call", r.calls),
		Body:      []byte("{" + strings.ReplaceAll(arguments, "'", `"`) + "}"),
	}, nil)
	response.Done(true)
	if response.Refusal != nil {
		return answer, response.Refusal
	}
	return answer, json.Unmarshal(encode(response.Result), &answer)
}

// exec starts a background command for the owner, and returns its id.
func (r *rig) exec(node string) string {
	r.t.Helper()
	answer, err := r.try(owner, wire.ExecTool, `'command': 'make', 'background': true, 'node': '`+node+`'`)
	must(r.t, err)
	return answer.Details.ID
}

func (r *rig) process(session, action, id string) wire.Answer[drover.Result] {
	r.t.Helper()
	answer, err := r.try(session, wire.ProcessTool, fmt.Sprintf(`'action': '%s', 'sessionId': '%s'`, action, id))
	must(r.t, err)
	return answer
}

func (r *rig) stopAll() error {
	defer synctest.Wait()
	return r.commands.StopAll(r.t.Context(), func(command.Info) bool { return true })
}

func (r *rig) task(id string) drover.Task {
	r.t.Helper()
	task, err := store.Read(r.store, func(q store.Querier) (*drover.Task, error) {
		return ledger.Find(q, tracker.NewTask(jobdir.Record{ID: id}).ID)
	})
	must(r.t, err)
	if task == nil {
		r.t.Fatalf("%s has no task", id)
	}
	return *task
}

// expect checks the status of a command's task, and that the owner has one notice of it
// with some text. With "" for the text, the owner must have none.
func (r *rig) expect(id string, status drover.TaskStatus, text string) {
	r.t.Helper()
	equal(r.t, "the task's status", r.task(id).Status, status)
	notices, err := r.ledger.Peek(owner)
	must(r.t, err)
	var texts []string
	for _, notice := range notices {
		if notice.JobID == id {
			texts = append(texts, notice.Text)
		}
	}
	isAsExpected := len(texts) == 0
	if text != "" {
		isAsExpected = len(texts) == 1 && strings.Contains(texts[0], text)
	}
	if !isAsExpected {
		r.t.Errorf("the notices are %q, and not one with %q", texts, text)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, not %v", what, got, want)
	}
}
