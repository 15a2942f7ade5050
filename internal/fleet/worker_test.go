package fleet

import (
	"errors"
	"slices"
	"testing"

	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/keeper/jobdir"
)

var anOrder = &order{Exec: &wire.Exec{Command: wire.Command{Line: "make"}}}

// offer queues ids for any worker, as a requester does. It grants the claims of those that are wanted.
func offer(r *rig, requester *scriptedWorker, ids []string, wanted ...string) {
	for _, id := range wanted {
		requester.set(func() { requester.statuses[id] = remoteStatus{Phase: full} })
	}
	for _, id := range ids {
		must(r.t, requester.node.Enqueue(r.t.Context(), string(anyNode), id))
	}
	must(r.t, requester.node.Broadcast(encode(news{Wanted: string(anyNode)})))
	r.pass(0)
}

func TestAWorkerPassesOverStaleTicketsAndHoldsASlotForAClaim(t *testing.T) {
	onFakeClock(t, workerConfig, func(t *testing.T, r *rig) {
		requester := r.worker("requester")
		stale, first, second := newID(), newID(), newID()
		offer(r, requester, []string{stale, first, second}, first, second)
		if left := r.network.ticketIDs(); !slices.Equal(left, []string{second}) {
			t.Errorf("the tickets are %v, and not only %s", left, second)
		}
		answer := requester.ask(request{Inquiry: &inquiry{ID: newID(), Order: anOrder}})
		equal(t, "the phase of an order that would take the held slot", answer.Status.Phase, full)
		r.pass(orderTimeout)
		equal(t, "the tickets after the first order has failed to come", len(r.network.ticketIDs()), 0)
	})
}

func TestAnOrderThatArrivesLateStartsNothing(t *testing.T) {
	onFakeClock(t, workerConfig, func(t *testing.T, r *rig) {
		requester, other := r.worker("requester"), r.worker("other")
		for reason, isCancel := range map[jobdir.Reason]bool{jobdir.Cancelled: true, jobdir.Lost: false} {
			id := newID()
			requester.ask(request{Inquiry: &inquiry{ID: id, Cancel: isCancel}})
			r.restart()
			late := request{Inquiry: &inquiry{ID: id, Order: anOrder}}
			equal(t, "the ending", requester.ask(late).Status.Exit.Reason, reason)
			equal(t, "whether another node is refused the id", errors.Is(other.ask(late).Status.Refusal, wire.Conflict), true)
		}
	})
}

func TestAnOrderThatMayHaveRunBeforeARebootIsNotRunAgain(t *testing.T) {
	onFakeClock(t, workerConfig, func(t *testing.T, r *rig) {
		id := newID()
		must(t, r.fleet.saveGuestRecord(guestRecord{ID: id, Requester: "requester", Boot: "an earlier one"}, false))
		r.restart()
		answer := r.worker("requester").ask(request{Inquiry: &inquiry{ID: id, Order: anOrder}})
		equal(t, "the ending", answer.Status.Exit.Reason, jobdir.Lost)
	})
}

func TestAWorkerUnderABrokenConfigurationAnswersButTakesNoWork(t *testing.T) {
	onFakeClock(t, workerConfig, func(t *testing.T, r *rig) {
		r.configure(`{fleet: {`)
		r.restart()
		answer := r.worker("requester").ask(request{Inquiry: &inquiry{ID: newID(), Order: anOrder}})
		equal(t, "whether the order is refused", errors.Is(answer.Status.Refusal, wire.Denied), true)
	})
}
