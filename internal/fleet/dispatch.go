package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/fleet/bus"
	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/sys/crashpoint"
)

const (
	// recheck is how often a remote job is seen to with no other cause, in case a stream has lost a message.
	recheck = time.Minute
	// queueLife is how long work waits for a node.
	queueLife = 24 * time.Hour
	// orderLife ends before a worker can have forgotten that it had the order.
	orderLife = bus.Retention - 24*time.Hour
	// cancelTimeout covers a node's answer and a tree that needs SIGKILL.
	cancelTimeout = job.KillTimeout + pingTimeout
)

// drive sees to a remote job until it has ended, unless another goroutine does: unsent is only true of a lone sender.
func (f *Fleet) drive(e *remoteJob) {
	if e.driven.Swap(true) {
		return
	}
	for length := minRetry; f.life.Err() == nil; {
		poked := e.poked.Wait()
		if e.load().hasEnded() {
			return
		}
		wait, err := recheck, f.step(e, poked)
		if e.setTrouble(err); err == nil {
			length = minRetry
		} else {
			wait, length = length, min(2*length, maxRetry)
		}
		select {
		case <-poked:
		case <-time.After(wait):
		case <-f.life.Done():
		}
	}
}

// pokeJobs is for a node that has connected, or with "" for this one.
func (f *Fleet) pokeJobs(node string) {
	f.announceAgain()
	for _, e := range f.remoteJobs.where(func(r *record) bool { return !r.hasEnded() && (node == "" || r.node() == node) }) {
		e.poked.Broadcast()
	}
}

func (f *Fleet) step(e *remoteJob, poked <-chan struct{}) error {
	switch r := e.load(); {
	case r.Worker.Node != "":
		return f.inquire(e)
	case r.Cancel:
		return f.endUnplaced(e, cutShort(jobdir.Cancelled, ""))
	case r.Referral != nil:
		return f.awaitPerson(e, r, poked)
	case time.Since(r.CreatedAt.Time()) > queueLife:
		return f.endUnplaced(e, refused(wire.Refuse(wire.Limit, "no node that matches %q had room for %v", r.Selector, queueLife)))
	default:
		return f.enqueue(r)
	}
}

// endUnplaced ends a remote job, unless a worker has claimed it meanwhile.
func (f *Fleet) endUnplaced(e *remoteJob, ending remoteStatus) error {
	before := e.load()
	if before.Referral != nil {
		f.Guard.WithdrawReferral(*before.Referral)
	}
	err := f.change(e, func(r *record) {
		if r.Worker.Node == "" {
			f.advance(e, r, ending)
		}
	})
	if conn, _ := f.bus.Conn(f.life); conn != nil {
		_ = conn.Dequeue(f.life, string(before.Selector), before.ID) // else its claim is turned down
	}
	return err
}

func (f *Fleet) awaitPerson(e *remoteJob, r *record, poked <-chan struct{}) error {
	ctx, cancel := context.WithCancel(f.life)
	defer cancel()
	go func() {
		select {
		case <-poked:
			cancel()
		case <-ctx.Done():
		}
	}()
	err := f.Guard.AwaitReferral(ctx, *r.Referral)
	if _, isFinal := errors.AsType[*wire.Refusal](err); isFinal {
		return f.endUnplaced(e, refused(err))
	} else if ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	if err = f.change(e, func(r *record) { r.Referral = nil }); err == nil {
		e.poked.Broadcast()
	}
	return err
}

func (f *Fleet) enqueue(r *record) error {
	conn, err := f.conn(f.life)
	if err != nil {
		return err
	}
	if err := conn.Enqueue(f.life, r.node(), r.ID); err != nil {
		return err
	}
	return f.announce(conn, selector(r.node()))
}

// answerClaim binds a remote job to a worker that has its ticket, and has it sent there.
func (f *Fleet) answerClaim(worker bus.Address, id string) (granted bool, err error) {
	e := f.remoteJobs.get(id)
	if e == nil {
		return false, nil
	}
	err = f.change(e, func(r *record) {
		waits := r.Status.Phase <= full && !r.Cancel && r.Referral == nil
		if waits && r.Worker.Node == "" && (!r.Selector.isName() || string(r.Selector) == worker.Node) {
			r.Worker, r.Status.Phase, e.unsent, e.direct = worker, unknown, true, false
		}
		granted = waits && r.Worker == worker
	})
	if granted {
		crashpoint.Reach(crashpoint.ErrandClaimed)
		e.poked.Broadcast()
	}
	return granted, err
}

// inquire sends the order or the wish to cancel, if there is one, and takes in the answer.
func (f *Fleet) inquire(e *remoteJob) error {
	e.mu.Lock()
	r, isFirst, isDirect := e.load(), e.unsent, e.direct
	e.unsent = false
	e.mu.Unlock()
	question := inquiry{ID: r.ID, Nonce: r.Nonce, Cancel: r.Cancel, Attended: e.calls.Load() > 0}
	if !r.Cancel && time.Since(r.CreatedAt.Time()) < orderLife {
		question.Order = r.Order
	}
	answer, err := f.ask(f.life, r.Worker, request{Inquiry: &question})
	unbind := func(r *record) { r.Worker = bus.Address{} }
	switch isUnheard := errors.Is(err, bus.ErrUndelivered); {
	case isUnheard && isFirst && isDirect:
		f.directory.forget(r.Worker.Node)
		return f.learn(e, refused(wire.Refuse(wire.Unreachable, "node %s is unreachable (%v), so nothing was run", r.Worker.Node, err)))
	case isUnheard && isFirst:
		defer e.poked.Broadcast()
		return f.change(e, unbind)
	case isUnheard && f.isReplaced(r.Worker):
		return f.learn(e, cutShort(jobdir.Lost, "node "+r.Worker.Node+" has lost its records"))
	case err != nil:
		return err
	case answer.Status == nil:
		return errors.New("its answer is empty")
	case answer.Status.Phase != full:
		crashpoint.Reach(crashpoint.ErrandAnswered)
		return f.learn(e, *answer.Status)
	}
	err = f.change(e, func(r *record) {
		if f.advance(e, r, *answer.Status); isFirst {
			unbind(r)
		}
	})
	return errors.Join(err, f.enqueue(e.load()))
}

// isReplaced reports whether a node's name has passed to another installation.
func (f *Fleet) isReplaced(worker bus.Address) bool {
	conn, err := f.bus.Conn(f.life)
	if err != nil {
		return false
	}
	found, err := lookUp(f.life, conn, worker.Node)
	return err == nil && found.Epoch != worker.Epoch
}

// hasLostLog reports whether the ending of a remote job is all that will ever be known of it.
func (f *Fleet) hasLostLog(e *remoteJob) bool {
	r := e.load()
	return r.hasEnded() && r.hasJob() && f.isReplaced(r.Worker)
}

// takeReport returns nil once a message of the stream of endings is no longer needed.
func (f *Fleet) takeReport(worker string, text []byte) error {
	var news report
	_ = json.Unmarshal(text, &news) // then it is about no remote job
	e := f.remoteJobs.get(news.ID)
	switch {
	case e == nil || e.load().Worker.Node != worker || e.load().Nonce != news.Nonce:
	case news.Status == nil:
		e.poked.Broadcast()
	default:
		e.setTrouble(nil)
		return f.learn(e, *news.Status)
	}
	return nil
}

// wishCancel stores the wish to cancel, which reaches its worker whenever that answers.
func (f *Fleet) wishCancel(e *remoteJob) error {
	if err := f.change(e, func(r *record) { r.Cancel = r.Cancel || !r.hasEnded() }); err != nil {
		return err
	}
	e.setTrouble(nil)
	e.poked.Broadcast()
	return nil
}

// cancel returns nil once a remote job has ended. A wire.Unreachable says that the wish is stored.
func (f *Fleet) cancel(ctx context.Context, e *remoteJob) error {
	if err := f.wishCancel(e); err != nil {
		return err
	}
	ctx, stop := context.WithTimeout(ctx, cancelTimeout)
	defer stop()
	if r := e.await(ctx, func(r *record) bool { return r.hasEnded() || r.Worker.Node != "" && e.troubled() != nil }); !r.hasEnded() {
		why := "it has not confirmed the end"
		if err := e.troubled(); err != nil {
			why = fmt.Sprintf("it is unreachable (%v)", err)
		}
		return wire.Refuse(wire.Unreachable, "node %s must stop it, but %s; the cancel is stored, and reaches the node when it returns", r.node(), why)
	}
	return nil
}

// await returns the remote job once ready holds, or as it is when ctx ends.
func (e *remoteJob) await(ctx context.Context, ready func(*record) bool) *record {
	for {
		changed := e.changed.Wait()
		if r := e.load(); ready(r) || ctx.Err() != nil {
			return r
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// CancelCommands stops the commands on other nodes of the sessions that match, as far as those nodes answer.
func (f *Fleet) CancelCommands(ctx context.Context, matches func(session string) bool) error {
	live := f.remoteJobs.where(func(r *record) bool { return !r.hasEnded() && !r.IsSubagent })
	failures := make([]error, len(live))
	var cancels sync.WaitGroup
	for i, e := range live {
		if matches(e.load().Session) {
			cancels.Go(func() { failures[i] = f.cancel(ctx, e) })
		}
	}
	cancels.Wait()
	return cmp.Or(failures...)
}
