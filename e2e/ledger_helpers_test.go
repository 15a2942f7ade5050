package e2e

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"iter"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/sys/home"
	"github.com/drover/drover/internal/sys/proctree"
)

// ledgerBox is a box with an operator who looks on, and so uses up no output and no notice.
type ledgerBox struct {
	*box
	op *drover.Client
}

func newLedgerBox(t *testing.T) *ledgerBox {
	t.Helper()
	return newBox(t).withLedger()
}

// withLedger starts no daemon. One that the operator starts has the box's environment.
func (b *box) withLedger() *ledgerBox {
	b.t.Helper()
	words := append(append([]string{"env", "-i"}, b.env...), b.binary)
	for i, word := range words {
		words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	// Written by another process: a fork of this one could hold it open, and so unfit to run.
	launcher := filepath.Join(b.root, "launcher")
	must(b.t, exec.Command("sh", "-c", `printf '#!/bin/sh\nexec %s "$@"\n' "$1" >"$0" && chmod 700 "$0"`, launcher, strings.Join(words, " ")).Run())
	op, err := drover.Dial(drover.Options{Home: cmp.Or(b.relayHome, b.home), Binary: launcher})
	must(b.t, err)
	b.t.Cleanup(func() { op.Close() })
	return &ledgerBox{b, op}
}

// ctx bounds one call.
func (b *ledgerBox) ctx() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	b.t.Cleanup(cancel)
	return ctx
}

func (b *ledgerBox) as(session string) *drover.Client {
	return b.op.As(drover.Caller{Session: session, Dir: b.work, Env: b.env})
}

// ask calls an operation, and decodes its result into out unless that is nil.
func (b *ledgerBox) ask(client *drover.Client, operation string, arguments obj, out any) error {
	b.t.Helper()
	body, err := json.Marshal(arguments)
	must(b.t, err)
	if body, err = client.Call(b.ctx(), operation, body); err == nil && out != nil {
		must(b.t, json.Unmarshal(body, out))
	}
	return err
}

// spawn starts a command in the background, on whose result no notice rides.
func (b *ledgerBox) spawn(session, command string) string {
	b.t.Helper()
	r, err := b.as(session).Exec(b.ctx(), drover.Command{Line: command}, drover.ExecOptions{Background: true})
	must(b.t, err)
	return r.ID
}

// leaveNotice runs a command for a client that then exits, so that its notice may ride on any result of testSession.
func (b *ledgerBox) leaveNotice(command string) string {
	b.t.Helper()
	arguments, err := json.Marshal(obj{"command": command, "background": true})
	must(b.t, err)
	var answer struct{ Details drover.Result }
	must(b.t, json.Unmarshal([]byte(b.cli("call", "--session", testSession, "exec", string(arguments)).stdout), &answer))
	b.ended(answer.Details.ID)
	return answer.Details.ID
}

func (b *ledgerBox) task(id string) *drover.Task {
	b.t.Helper()
	task, err := b.op.Task(b.ctx(), "exec:"+id)
	must(b.t, err)
	return task
}

// ended waits for a command's end, which the ledger must show from then on.
func (b *ledgerBox) ended(id string) *drover.Task {
	b.t.Helper()
	_, err := b.op.Observe(b.ctx(), drover.Until{}, id)
	must(b.t, err)
	task := b.task(id)
	if !task.Status.Ended() {
		b.t.Fatalf("%s has ended, but its task is %s", id, task.Status)
	}
	return task
}

// tasksOf returns the commands of a page of the ledger.
func (b *ledgerBox) tasksOf(client *drover.Client, filter drover.TaskFilter) string {
	b.t.Helper()
	page, err := client.Tasks(b.ctx(), filter)
	must(b.t, err)
	var ids []string
	for _, task := range page.Tasks {
		ids = append(ids, task.SourceID)
	}
	return spaced(ids...)
}

// inbox returns the notices of all sessions.
func (b *ledgerBox) inbox() []drover.Notice {
	b.t.Helper()
	notices, err := b.op.Notices(b.ctx(), 0)
	must(b.t, err)
	return notices
}

// awaitEmptyInbox waits for the acknowledgements, which follow the replies.
func (b *ledgerBox) awaitEmptyInbox() {
	b.t.Helper()
	eventually(b.t, "the inbox to empty", func() bool { return len(b.inbox()) == 0 })
}

// about returns the commands that notices tell of.
func about(notices []drover.Notice) string {
	var ids []string
	for _, notice := range notices {
		ids = append(ids, notice.JobID)
	}
	return spaced(ids...)
}

func spaced(words ...string) string { return strings.Join(words, " ") }

// follow opens an event stream, and returns the id from which it runs.
func (b *ledgerBox) follow(client *drover.Client, after int64) (next func() drover.Event, from int64) {
	b.t.Helper()
	pull, stop := iter.Pull2(client.Events(b.ctx(), after))
	b.t.Cleanup(stop)
	next = func() drover.Event {
		b.t.Helper()
		event, err, _ := pull()
		must(b.t, err)
		return event
	}
	first := next()
	equal(b.t, "the first event", first.Type, drover.EventOpen)
	return next, first.ID
}

// gist is an event's type, command, and its task's status if it has one.
func gist(event drover.Event) string {
	switch {
	case event.Task != nil:
		return fmt.Sprint(event.Type, " ", event.Task.SourceID, " ", event.Task.Status)
	case event.Notice != nil:
		return fmt.Sprint(event.Type, " ", event.Notice.JobID)
	}
	return string(event.Type)
}

func (b *ledgerBox) expectEvents(next func() drover.Event, gists ...string) {
	b.t.Helper()
	for _, want := range gists {
		equal(b.t, "the next event", gist(next()), want)
	}
}

// stopDaemon leaves commands running, and the database in one file.
func (b *ledgerBox) stopDaemon() {
	b.t.Helper()
	must(b.t, b.op.Stop(b.ctx()))
}

func (b *ledgerBox) dir() home.Dir { return home.Dir(b.home) }

// database opens the ledger as another program would.
func (b *ledgerBox) database() *sql.DB {
	b.t.Helper()
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: b.dir().Database(), RawQuery: "_pragma=busy_timeout(10000)"}).String())
	must(b.t, err)
	db.SetMaxOpenConns(1)
	b.t.Cleanup(func() { db.Close() })
	return db
}

func (b *ledgerBox) alterDatabase(statement string, arguments ...any) {
	b.t.Helper()
	db := b.database()
	_, err := db.Exec(statement, arguments...)
	must(b.t, err)
	must(b.t, db.Close())
}

// backdate moves the end of a finished command into the past. No daemon may be running.
func (b *ledgerBox) backdate(id string, by time.Duration) {
	b.t.Helper()
	state, err := jobdir.ReadState(b.dir().Job(id))
	if must(b.t, err); !state.Done() {
		b.t.Fatalf("the folder of %s has no ending", id)
	}
	state.Exit.At, state.DoneAt = state.Exit.At-by.Milliseconds(), state.DoneAt-by.Milliseconds()
	must(b.t, jobdir.Store(b.dir().Job(id), jobdir.StateFile, state))
}

func (b *ledgerBox) folders() (ids []string) {
	entries, _ := os.ReadDir(b.dir().Jobs()) // no folder, no commands
	for _, entry := range entries {
		ids = append(ids, entry.Name())
	}
	return ids
}

func (b *ledgerBox) keeperOf(id string) proctree.ID {
	b.t.Helper()
	record, err := jobdir.ReadRecord(b.dir().Job(id))
	must(b.t, err)
	return record.Keeper
}

func (b *ledgerBox) awaitNoKeepers() {
	b.t.Helper()
	eventually(b.t, "the keepers to leave", func() bool { return len(b.keepers()) == 0 })
}
