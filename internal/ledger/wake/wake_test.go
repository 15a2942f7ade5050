package wake

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/ledger"
	"github.com/drover/drover/internal/ledger/store"
	"github.com/drover/drover/internal/sys/proctree"
)

const first, second sessionkey.Key = "agent:main:first", "agent:main:second"

// rig is a waker on a real database and a fake clock. The test's own process is the client.
type rig struct {
	t     *testing.T
	db    *store.Store
	tasks *ledger.Ledger
	waker *Waker
	life  context.Context
	stop  context.CancelFunc
	looks atomic.Int64
}

func onRig(t *testing.T, test func(r *rig)) {
	t.Helper()
	t.Parallel()
	path := filepath.Join(t.TempDir(), "db")
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, stop: func() {}}
		var err error
		r.db, err = store.Open(path, slog.New(slog.DiscardHandler))
		r.must(err)
		defer r.db.Close()
		r.restart()
		defer func() { r.stop() }()
		test(r)
	})
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// restart ends the calls, and forgets all but the database.
func (r *rig) restart() {
	r.stop()
	synctest.Wait()
	r.life, r.stop = context.WithCancel(r.t.Context())
	r.tasks = ledger.New(r.db, slog.New(slog.DiscardHandler))
	r.tasks.SetSchedules(func(store.Querier, sessionkey.Key) (bool, error) {
		r.looks.Add(1)
		return false, nil
	})
	r.waker = New(r.db, r.tasks)
}

// start records a running command of the first session, and returns the function that ends it.
func (r *rig) start(isService bool) (end func(ledger.Starter)) {
	task := ledger.NewTask(ledger.RuntimeCLI, ledger.KindExec, "exec:build", first, 1)
	record := func(notice *ledger.Notice) {
		r.must(r.db.Write(func(tx *store.Tx) error {
			_, err := r.tasks.Record(tx, task, notice)
			return err
		}))
	}
	task.Status = drover.TaskRunning
	task.Service = isService
	record(nil)
	return func(starter ledger.Starter) {
		task.Status = drover.TaskFailed
		task.EndedAt = 2
		record(&ledger.Notice{Notice: drover.Notice{Text: "failed"}, Starter: starter})
	}
}

// The states of a hook.
const waiting, left, woken = "waiting", "left", "woken"

// hook starts a call, and returns the function that checks its state after some time.
func (r *rig) hook(session sessionkey.Key, in wire.Wake) (expect func(after time.Duration, state string)) {
	client, err := proctree.Identify(os.Getpid())
	r.must(err)
	var state atomic.Value
	state.Store(waiting)
	go func() {
		got, err := r.waker.wait(r.life, &api.Call{Session: session, Process: client}, in)
		switch {
		case err != nil:
			state.Store(err.Error())
		case len(got.Notices) > 0:
			state.Store(woken)
		default:
			state.Store(left)
		}
	}()
	synctest.Wait()
	return func(after time.Duration, want string) {
		r.t.Helper()
		time.Sleep(after)
		synctest.Wait()
		if got := state.Load(); got != want {
			r.t.Errorf("the hook is %v, want %s", got, want)
		}
	}
}

func TestAHookWaitsForABuildWithoutPolling(t *testing.T) {
	onRig(t, func(r *rig) {
		end := r.start(false)
		r.hook(second, wire.Wake{})(0, left)
		expect := r.hook(first, wire.Wake{})
		before := r.looks.Load()
		expect(time.Hour, waiting)
		if looks := r.looks.Load() - before; looks != 0 {
			t.Errorf("it read the database %d times in an idle hour", looks)
		}
		end(ledger.Starter{})
		expect(settleTime, woken)
	})
}

func TestAServiceHoldsNoClientOpenButWakesOneThatIsThere(t *testing.T) {
	onRig(t, func(r *rig) {
		end := r.start(true)
		r.hook(first, wire.Wake{})(0, left)
		expect := r.hook(first, wire.Wake{Schedules: true})
		expect(time.Hour, waiting)
		end(ledger.Starter{})
		expect(settleTime, woken)
	})
}

func TestWorkFromBeforeAClearWakesTheNextConversationAfterARestart(t *testing.T) {
	onRig(t, func(r *rig) {
		end := r.start(false)
		old := r.hook(first, wire.Wake{})
		r.hook(second, wire.Wake{})
		old(0, left)
		r.restart()
		expect := r.hook(second, wire.Wake{})
		expect(time.Minute, waiting)
		end(ledger.Starter{})
		expect(settleTime, woken)
	})
}

func TestAClientThatResumesAnotherConversationIsNotWokenForItsLastOne(t *testing.T) {
	onRig(t, func(r *rig) {
		r.start(false)
		r.hook(first, wire.Wake{})
		r.hook(second, wire.Wake{Switched: true})(0, left)
		r.restart()
		r.hook(second, wire.Wake{})(0, left)
	})
}

func TestTheNoticeOfAClientsSubagentIsLeftToItForAMinute(t *testing.T) {
	onRig(t, func(r *rig) {
		r.start(false)(ledger.Starter{Subagent: "explorer"})
		expect := r.hook(first, wire.Wake{})
		expect(59*time.Second, waiting)
		expect(time.Second+settleTime, woken)
	})
}

func TestAPreferredHookIsNotReplacedByAnother(t *testing.T) {
	onRig(t, func(r *rig) {
		end := r.start(false)
		preferred := r.hook(first, wire.Wake{Preferred: true})
		r.hook(first, wire.Wake{})(0, left)
		end(ledger.Starter{})
		preferred(settleTime, woken)
	})
}
