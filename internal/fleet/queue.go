package fleet

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/drover/drover/internal/fleet/bus"
)

const (
	// A requester announces a queue at most once in announceInterval, and at least once
	// in recheck. A worker leaves one that it has not heard of for watchLife.
	announceInterval, watchLife = 20 * time.Second, 3 * recheck
	maxQueues                   = 1024
	// orderTimeout is how long a slot is held for a claim that was granted.
	orderTimeout = 10 * time.Second
)

// queues has when this node last announced each queue, and when it last heard of those that it watches.
type queues struct {
	due atomic.Bool // announceAgain is under way

	mu                 sync.Mutex
	announced, watched map[selector]time.Time
}

// announceAgain is for nodes that have just connected. Those that come together, as after an outage, share one announcement.
func (f *Fleet) announceAgain() {
	const gatherTime = 250 * time.Millisecond
	q := &f.queues
	if q.due.Swap(true) {
		return
	}
	time.AfterFunc(gatherTime, func() {
		q.due.Store(false)
		q.mu.Lock()
		q.announced = nil
		q.mu.Unlock()
		if conn, err := f.bus.Conn(f.life); err == nil {
			for _, e := range f.remoteJobs.where(func(r *record) bool { return r.Status.Phase <= full }) {
				_ = f.announce(conn, selector(e.load().node())) // the next connection does it again
			}
		}
	})
}

// announce tells the workers which queue to watch, since they cannot list the selectors that they match.
func (f *Fleet) announce(conn *bus.Conn, s selector) error {
	q := &f.queues
	q.mu.Lock()
	defer q.mu.Unlock()
	if time.Since(q.announced[s]) < announceInterval {
		return nil
	} else if q.announced == nil || len(q.announced) >= maxQueues {
		q.announced = map[selector]time.Time{}
	}
	q.announced[s] = time.Now()
	return f.tell(conn, news{Wanted: string(s)})
}

func (f *Fleet) watchQueue(s selector) {
	if !s.matches(f.describe()) {
		return
	}
	q := &f.queues
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.watched == nil {
		q.watched = map[selector]time.Time{}
	}
	if _, isWatched := q.watched[s]; !isWatched && len(q.watched) >= maxQueues {
		return
	} else if !isWatched {
		go f.pull(s)
	}
	q.watched[s] = time.Now()
}

// keepsWatching ends the watch of a queue if it reports false.
func (f *Fleet) keepsWatching(s selector) bool {
	matches := s.matches(f.describe())
	q := &f.queues
	q.mu.Lock()
	defer q.mu.Unlock()
	if matches && time.Since(q.watched[s]) < watchLife && f.life.Err() == nil {
		return true
	}
	delete(q.watched, s)
	return false
}

// pull takes tickets from a queue whenever this node has room.
func (f *Fleet) pull(s selector) {
	var (
		conn  *bus.Conn
		queue bus.Queue
	)
	for f.keepsWatching(s) {
		if freed := f.guestJobs.freed.Wait(); f.guestJobs.load() >= f.slots() {
			select {
			case <-freed:
			case <-time.After(maxRetry): // the settings may change, or a suspension end
			}
			continue
		}
		var (
			ticket *bus.Ticket
			err    error
		)
		if conn == nil {
			if conn, err = f.bus.Conn(f.life); err == nil {
				queue, err = conn.Queue(f.life, string(s))
			}
		}
		if err == nil {
			ticket, err = queue.Next(conn.Context())
		}
		switch {
		case err != nil:
			conn = nil
			pause(f.life, time.Second)
		case ticket == nil:
		case !isID(ticket.ID) || f.guestJobs.get(ticket.ID) != nil:
			ticket.Done()
		case !s.matches(f.describe()) || !f.guestJobs.takeSlot(ticket.ID, f.slots()):
			ticket.Return()
		default:
			go f.claim(ticket)
		}
	}
}

// claim asks the requester for the work of a ticket, for which a slot is held.
func (f *Fleet) claim(ticket *bus.Ticket) {
	answer, err := f.ask(f.life, ticket.Requester, request{Claim: ticket.ID})
	if err != nil {
		ticket.Postpone()
	} else {
		ticket.Done()
	}
	release := func() {
		f.guestJobs.admitting.Lock()
		defer f.guestJobs.admitting.Unlock()
		if f.guestJobs.get(ticket.ID) == nil {
			f.guestJobs.freeSlot(ticket.ID)
		}
	}
	if answer.Granted {
		time.AfterFunc(orderTimeout, release)
	} else {
		release()
	}
}
