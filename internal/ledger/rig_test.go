package ledger

import (
	"context"
	"encoding/json"
	"log/slog"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/ledger/store"
)

const (
	owner    sessionkey.Key = "agent:main:owner"
	stranger sessionkey.Key = "agent:main:stranger"
)

// rig is a ledger on a real database and a fake clock.
type rig struct {
	*Ledger
	t *testing.T
}

func onRig(t *testing.T, test func(t *testing.T, r rig)) {
	t.Helper()
	t.Parallel()
	path := filepath.Join(t.TempDir(), "db")
	synctest.Test(t, func(t *testing.T) {
		log := slog.New(slog.DiscardHandler)
		db, err := store.Open(path, log)
		must(t, err)
		defer db.Close()
		r := rig{Ledger: New(db, log), t: t}
		r.SetWorker(KindExec, r)
		must(t, db.Write(r.Recount))
		test(t, r)
	})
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
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func now() drover.Instant { return drover.Instant(time.Now().UnixMilli()) }

func saying(text string) *Notice { return &Notice{Notice: drover.Notice{Text: text}} }

func (r rig) record(task drover.Task, notice *Notice) (ended bool) {
	r.t.Helper()
	must(r.t, r.store.Write(func(tx *store.Tx) (err error) {
		ended, err = r.Record(tx, task, notice)
		return err
	}))
	return ended
}

func (r rig) start(name string) drover.Task {
	r.t.Helper()
	task := NewTask(RuntimeCLI, KindExec, name, owner, now())
	task.Status = drover.TaskRunning
	r.record(task, nil)
	return task
}

func (r rig) end(task drover.Task, status drover.TaskStatus, text string) (ended bool) {
	r.t.Helper()
	task.Status = status
	task.EndedAt = now()
	return r.record(task, saying(text))
}

func (r rig) stored(task drover.Task) *drover.Task {
	r.t.Helper()
	found, err := store.Read(r.store, func(q store.Querier) (*drover.Task, error) { return Find(q, task.ID) })
	must(r.t, err)
	return found
}

func (r rig) execute(statement string) {
	r.t.Helper()
	must(r.t, r.store.Write(func(tx *store.Tx) error {
		_, err := tx.Exec(statement)
		return err
	}))
}

func (r rig) expectTexts(what string, notices []drover.Notice, want ...string) {
	r.t.Helper()
	var texts []string
	for _, notice := range notices {
		texts = append(texts, notice.Text)
	}
	if !slices.Equal(texts, want) {
		r.t.Errorf("%s: got %q, want %q", what, texts, want)
	}
}

// expectInbox checks the owner's notices, claimed or not.
func (r rig) expectInbox(want ...string) {
	r.t.Helper()
	notices, err := r.Peek(string(owner))
	must(r.t, err)
	r.expectTexts("the inbox", notices, want...)
}

// expectOffered checks what another reply to the owner would carry.
func (r rig) expectOffered(want ...string) {
	r.t.Helper()
	notices, claim, err := r.Take(r.t.Context(), string(owner), maxAttachedChars, ForAnyone)
	must(r.t, err)
	claim.Release()
	r.expectTexts("the notices on offer", notices, want...)
}

func (r rig) eventTypes() string {
	r.t.Helper()
	types, err := store.Read(r.store, func(q store.Querier) ([]string, error) {
		return store.Column[string](q, `SELECT body ->> 'type' FROM events ORDER BY id`)
	})
	must(r.t, err)
	text, err := json.Marshal(types)
	must(r.t, err)
	return string(text)
}

func callOf(session sessionkey.Key) *api.Call { return &api.Call{Session: session, Began: time.Now()} }

// The rig is also the Worker of its tasks.

func (r rig) CatchUp(context.Context, string) {}

func (r rig) Stale(drover.Task) string { return "" }

func (r rig) Cancel(_ context.Context, task drover.Task) error {
	r.end(task, drover.TaskCancelled, "stopped")
	return nil
}

// reply is a Receipter that the test sends by hand.
type reply struct {
	after        []func(delivered bool)
	wantsReceipt bool
}

func (p *reply) AfterReply(f func(delivered bool)) { p.after = append(p.after, f) }

func (p *reply) AfterReceipt(f func(delivered bool)) {
	p.wantsReceipt = true
	p.AfterReply(f)
}

func (p *reply) send(delivered bool) {
	for _, f := range p.after {
		f(delivered)
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
