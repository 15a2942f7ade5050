package ledger

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/ledger/store"
)

func TestATaskEndsOnceWithOneNotice(t *testing.T) {
	onRig(t, func(t *testing.T, r rig) {
		task := r.start("build")
		equal(t, "ended by a repeat of its start", r.record(task, saying("too early")), false)
		equal(t, "ended by the first", r.end(task, drover.TaskFailed, "failed"), true)
		equal(t, "ended by the second", r.end(task, drover.TaskCancelled, "stopped"), false)
		r.record(task, nil)
		equal(t, "the status", r.stored(task).Status, drover.TaskFailed)
		equal(t, "the events", r.eventTypes(), `["task","task","notice"]`)
		r.expectInbox("failed")

		r.Acknowledge(drover.Notice{ID: NoticeID(task.ID)})
		r.end(task, drover.TaskFailed, "failed")
		r.expectInbox()
	})
}

func TestAnEndingWithNoTextHasNoNotice(t *testing.T) {
	onRig(t, func(t *testing.T, r rig) {
		equal(t, "ended", r.end(r.start("quiet"), drover.TaskSucceeded, ""), true)
		r.expectInbox()
	})
}

// Whoever has seen that a task has ended must find its notice, and a rollback must leave neither.
func TestANoticeComesAndGoesWithItsTransaction(t *testing.T) {
	onRig(t, func(t *testing.T, r rig) {
		task := r.start("build")
		task.Status = drover.TaskFailed
		task.EndedAt = now()
		end := func(failure error) error {
			return r.store.Write(func(tx *store.Tx) error {
				tx.OnCommit(func() { r.expectInbox("failed") })
				_, err := r.Record(tx, task, saying("failed"))
				return errors.Join(err, failure)
			})
		}
		refused := errors.New("refused")
		equal(t, "refused", errors.Is(end(refused), refused), true)
		equal(t, "the status", r.stored(task).Status, drover.TaskRunning)
		equal(t, "may have a notice", r.MayHave(string(owner)), false)
		must(t, end(nil))
	})
}

func TestPendingFollowsWorkFromAScheduleToItsAcknowledgement(t *testing.T) {
	onRig(t, func(t *testing.T, r rig) {
		scheduled := false
		r.SetSchedules(func(_ store.Querier, key sessionkey.Key) (bool, error) { return scheduled && key == owner, nil })
		describe := func(session sessionkey.Key) (string, <-chan struct{}) {
			p, changed, err := r.Pending(t.Context(), session)
			must(t, err)
			return fmt.Sprint(p.Scheduled, len(p.Tasks), len(p.Services), len(p.Notices)), changed
		}
		var task drover.Task
		for _, step := range []struct {
			name, want string
			take       func()
		}{
			{"scheduled", "true 0 0 0", func() {
				scheduled = true
				must(t, r.store.Write(func(tx *store.Tx) error {
					r.SchedulesChanged(tx)
					return nil
				}))
			}},
			{"started", "true 1 0 0", func() { task = r.start("server") }},
			{"ready", "true 0 1 0", func() {
				task.Service = true
				r.record(task, nil)
			}},
			{"ended", "true 0 0 1", func() { r.end(task, drover.TaskFailed, "crashed") }},
			{"heard", "true 0 0 0", func() { r.Acknowledge(drover.Notice{ID: NoticeID(task.ID)}) }},
		} {
			_, changed := describe(owner)
			equal(t, "changed before it was "+step.name, isClosed(changed), false)
			step.take()
			equal(t, "changed once it was "+step.name, isClosed(changed), true)
			got, _ := describe(owner)
			equal(t, step.name, got, step.want)
			got, _ = describe(stranger)
			equal(t, "another session, once it was "+step.name, got, "false 0 0 0")
		}
	})
}

func TestOnlyTheReceiptOfAReplyThatUsesAClaimAcknowledgesItsNotice(t *testing.T) {
	onRig(t, func(t *testing.T, r rig) {
		for _, c := range []struct{ used, delivered bool }{{false, true}, {true, false}, {true, true}} {
			task := r.start(fmt.Sprint(c))
			var answer reply
			claim := r.Claim(&answer, task.ID) // before the notice is written
			r.end(task, drover.TaskFailed, "failed")
			if c.used {
				claim.Use()
			}
			time.Sleep(24 * time.Hour) // its client is frozen
			r.expectOffered()
			equal(t, "wants a receipt", answer.wantsReceipt, c.used)

			answer.send(c.delivered)
			if !c.used || !c.delivered {
				r.expectOffered("failed")
				r.Acknowledge(drover.Notice{ID: NoticeID(task.ID)})
			}
			r.expectInbox()
		}
	})
}

func TestANoticeIsOfferedAgainOnlyWhenItsLastClaimHasGone(t *testing.T) {
	onRig(t, func(_ *testing.T, r rig) {
		task := r.start("build")
		r.end(task, drover.TaskFailed, "failed")
		first, second := r.Claim(&reply{}, task.ID), r.Claim(&reply{}, task.ID)
		first.Release()
		first.Release()
		r.expectOffered()
		second.Release()
		r.expectOffered("failed")
	})
}

func TestAResultCarriesTheOldestNoticesThatFit(t *testing.T) {
	onRig(t, func(t *testing.T, r rig) {
		r.end(r.start("long"), drover.TaskFailed, strings.Repeat("é", 20_000))
		for i := range 21 {
			r.end(r.start(fmt.Sprint(i)), drover.TaskFailed, fmt.Sprint(i))
		}
		take := func() []drover.Notice {
			notices, _, err := r.Take(t.Context(), string(owner), 15_000, ForAnyone)
			must(t, err)
			return notices
		}
		r.expectTexts("the first result", take(), strings.Repeat("é", 14_980)+"… [cut]")
		equal(t, "the notices of the second", len(take()), 20)
		r.expectTexts("the third", take(), "20")
	})
}

func TestAnAcknowledgementThatTheDiskRefusesHidesTheNoticeUntilItIsStored(t *testing.T) {
	onRig(t, func(t *testing.T, r rig) {
		task := r.start("build")
		r.end(task, drover.TaskFailed, "failed")
		r.execute(`CREATE TRIGGER refuse BEFORE DELETE ON notices BEGIN SELECT RAISE(FAIL, 'full'); END`)
		r.Acknowledge(drover.Notice{ID: NoticeID(task.ID)})
		time.Sleep(3 * time.Second)
		r.expectOffered()

		r.execute(`DROP TRIGGER refuse`)
		time.Sleep(time.Second)
		synctest.Wait()
		stored, err := store.Read(r.store, CountNotices)
		must(t, err)
		equal(t, "the stored notices", stored, 0)
	})
}

func TestTheOwnerHearsOfACancellationUnlessItAskedForIt(t *testing.T) {
	onRig(t, func(t *testing.T, r rig) {
		cancelAs := func(session sessionkey.Key) {
			result, err := r.cancel(t.Context(), callOf(session), wire.CancelID{ID: r.start(string(session)).ID})
			must(t, err)
			equal(t, "cancelled", result.Cancelled, true)
		}
		cancelAs(owner)
		r.expectInbox()
		cancelAs(stranger)
		r.expectOffered("stopped")
	})
}

func TestAWaitForNoticesEndsAtTheFirstOrAtItsDeadline(t *testing.T) {
	onRig(t, func(t *testing.T, r rig) {
		wait := func(want time.Duration, texts ...string) {
			call := callOf(owner)
			got, err := r.waitForNotices(t.Context(), call, wire.InboxWait{})
			must(t, err)
			equal(t, "the time waited", time.Since(call.Began), want)
			r.expectTexts("the notices", got.Notices, texts...)
		}
		task := r.start("build")
		wait(30 * time.Second)
		time.AfterFunc(7*time.Second, func() { r.end(task, drover.TaskFailed, "failed") })
		wait(7*time.Second, "failed")
	})
}

func TestAnUnreadNoticeOutlivesItsTask(t *testing.T) {
	onRig(t, func(t *testing.T, r rig) {
		live, ended := r.start("live"), r.start("ended")
		r.end(ended, drover.TaskFailed, "failed")
		must(t, r.Prune(time.Now().Add(7*24*time.Hour)))
		equal(t, "kept for seven days", r.stored(ended) != nil, true)
		must(t, r.Prune(time.Now().Add(7*24*time.Hour+time.Millisecond)))
		equal(t, "kept for longer", r.stored(ended) != nil, false)
		equal(t, "the live task is kept", r.stored(live) != nil, true)
		r.expectInbox("failed")
	})
}

func TestRetryLogsOnceAndStopsAtASuccessOrWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var logged strings.Builder
		log := slog.New(slog.NewTextHandler(&logged, nil))
		full := errors.New("full")
		mendedAt := time.Now().Add(time.Minute)
		step := func() error {
			if time.Now().Before(mendedAt) {
				return full
			}
			return nil
		}
		brief, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		equal(t, "gave up with the failure", errors.Is(Retry(brief, log, "trouble", step), full), true)
		equal(t, "the lines logged", strings.Count(logged.String(), "trouble"), 1)
		must(t, Retry(t.Context(), log, "trouble", step))
		equal(t, "the delay after the mend", time.Since(mendedAt), 0)
	})
}
