package fleet

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/fleet/bus"
	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/ledger/store"
	"github.com/drover/drover/internal/sys/broadcast"
	"github.com/drover/drover/internal/sys/crashpoint"
	"github.com/drover/drover/internal/sys/proctree"
)

// attendTimeout is how long an ending is kept for the call that is about to ask for it.
const attendTimeout = 2 * time.Second

// guestRecord is what is stored of a guest job.
type guestRecord struct {
	ID        string `json:"id"`
	Requester string `json:"requester"`
	Nonce     string `json:"seal"`
	// Boot is that of the attempt to start it. Within one boot, a command that has started has a folder.
	Boot string `json:"boot"`
	// A sub-agent has its Order until that has been submitted, and then its Run. Submitting it again finds the run.
	Order  *order        `json:"order,omitempty"`
	Run    string        `json:"run,omitempty"`
	Ending *remoteStatus `json:"ending,omitempty"`
}

// guestJob is another node's remote job on this one, until its ending has been passed on. Its goroutine owns the record's Order, Run and Ending.
type guestJob struct {
	guestRecord
	cancel  context.CancelFunc
	changed broadcast.Signal
	// attended has, once, whether the call that waited for it has passed its ending on.
	attended chan bool

	mu     sync.Mutex
	status remoteStatus
	// failure is why it was given up for now. Its order may come again.
	failure error
}

func (v *guestJob) set(s remoteStatus, failure error) {
	v.mu.Lock()
	v.status, v.failure = s, failure
	v.mu.Unlock()
	v.changed.Broadcast()
}

// await returns how it stands once it has reached a phase, or when ctx ends.
func (v *guestJob) await(ctx context.Context, least phase) (remoteStatus, error) {
	for {
		changed := v.changed.Wait()
		v.mu.Lock()
		s, failure := v.status, v.failure
		v.mu.Unlock()
		if s.Phase >= least || failure != nil || ctx.Err() != nil {
			return s, failure
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

type guestJobs struct {
	// admitting makes looking for a guest job and adding it one step, and is taken before mu.
	admitting sync.Mutex
	unsettled []guestRecord // of the last daemon
	freed     broadcast.Signal

	mu   sync.Mutex
	byID map[string]*guestJob
	// slots are taken by the guest jobs that have not ended, and held for claims until their orders come.
	slots map[string]bool
}

func (all *guestJobs) get(id string) *guestJob {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.byID[id]
}

func (all *guestJobs) load() int {
	all.mu.Lock()
	defer all.mu.Unlock()
	return len(all.slots)
}

// takeSlot reports whether a remote job has one of so many slots now.
func (all *guestJobs) takeSlot(id string, slots int) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.slots) < slots {
		all.slots[id] = true
	}
	return all.slots[id]
}

func (all *guestJobs) freeSlot(id string) {
	all.mu.Lock()
	delete(all.slots, id)
	all.mu.Unlock()
	all.freed.Broadcast()
}

func (f *Fleet) loadGuestJobs() (err error) {
	f.guestJobs.byID, f.guestJobs.slots = map[string]*guestJob{}, map[string]bool{}
	f.guestJobs.unsettled, err = store.Read(f.Store, func(q store.Querier) ([]guestRecord, error) {
		return store.Bodies[guestRecord](q, `SELECT body FROM fleet_visits WHERE NOT settled`)
	})
	return err
}

// resumeGuestJobs leaves the commands that had not started to their requesters, which send the order again.
func (f *Fleet) resumeGuestJobs() {
	for _, s := range f.guestJobs.unsettled {
		if s.Ending != nil || s.Order != nil || s.Run != "" || f.commandOf(s.Requester, s.ID) != nil {
			f.begin(s, inquiry{Order: s.Order})
		}
	}
	f.guestJobs.unsettled = nil
}

func (f *Fleet) saveGuestRecord(s guestRecord, settled bool) error {
	return f.Store.Write(func(tx *store.Tx) error {
		_, err := tx.Exec(`INSERT OR REPLACE INTO fleet_visits (id, settled, updated_at, body) VALUES (?, ?, ?, ?)`, s.ID, settled, now(), store.Encoded(s))
		return err
	})
}

func (f *Fleet) pruneGuestJobs() error {
	f.guestJobs.mu.Lock()
	live := slices.AppendSeq([]string{}, maps.Keys(f.guestJobs.byID))
	f.guestJobs.mu.Unlock()
	return f.Store.Write(func(tx *store.Tx) error {
		_, err := tx.Exec(`DELETE FROM fleet_visits WHERE updated_at < ? AND id NOT IN (SELECT value FROM json_each(?))`,
			time.Now().Add(-bus.Retention).UnixMilli(), store.Encoded(live))
		return err
	})
}

func (f *Fleet) answerInquiry(ctx context.Context, requester string, q inquiry) (*remoteStatus, error) {
	if j := f.commandOf(requester, q.ID); j != nil && q.Read && j.HasEnded() {
		j.MarkEndingRead()
	}
	v, s, err := f.admit(requester, q)
	if v == nil {
		return &s, err
	}
	least := asking
	if q.Cancel {
		v.cancel()
		least = ended
	}
	s, err = v.await(ctx, least)
	return &s, err
}

// admit returns a remote job's guest job, which it begins if the order is new. Without one, it says how things stand.
func (f *Fleet) admit(requester string, q inquiry) (*guestJob, remoteStatus, error) {
	f.guestJobs.admitting.Lock()
	defer f.guestJobs.admitting.Unlock()
	taken := refused(wire.Refuse(wire.Conflict, "node %s cannot use the id %.40q", f.bus.Name, q.ID))
	if v := f.guestJobs.get(q.ID); v != nil && v.Requester == requester {
		return v, remoteStatus{}, nil
	} else if v != nil || !isID(q.ID) {
		return nil, taken, nil
	}
	earlier, err := store.Read(f.Store, func(query store.Querier) ([]guestRecord, error) {
		return store.Bodies[guestRecord](query, `SELECT body FROM fleet_visits WHERE id = ?`, q.ID)
	})
	s := guestRecord{ID: q.ID, Requester: requester, Nonce: q.Nonce, Boot: proctree.BootID()}
	isNew := len(earlier) == 0
	switch {
	case err != nil:
		return nil, remoteStatus{}, err
	case !isNew && earlier[0].Requester != requester:
		return nil, taken, nil
	case !isNew && earlier[0].Ending != nil:
		return nil, *earlier[0].Ending, nil
	case f.commandOf(requester, q.ID) != nil:
		return f.begin(s, q), remoteStatus{}, nil
	case q.Cancel: // which also stops an order that is still on its way
		s.Ending = new(cutShort(jobdir.Cancelled, ""))
	case q.Order == nil:
		s.Ending = new(cutShort(jobdir.Lost, "node "+f.bus.Name+" has no trace of it"))
	case !isNew && q.Order.Exec != nil && earlier[0].Boot != s.Boot:
		s.Ending = new(cutShort(jobdir.Lost, "node "+f.bus.Name+" went down as it was starting, and cannot tell whether it ran"))
	case !f.settings().Serve:
		s.Ending = new(refused(wire.Refuse(wire.Denied, "node %s takes no work: that needs fleet.serve and credentials", f.bus.Name)))
	case isNew && !f.guestJobs.takeSlot(q.ID, f.slots()):
		return nil, remoteStatus{Phase: full}, nil
	case q.Order.Exec == nil:
		s.Order = q.Order
	}
	if err := f.saveGuestRecord(s, s.Ending != nil); err != nil || s.Ending != nil {
		f.guestJobs.freeSlot(q.ID)
		return nil, *cmp.Or(s.Ending, &remoteStatus{}), err
	}
	crashpoint.Reach(crashpoint.VisitStored)
	return f.begin(s, q), remoteStatus{}, nil
}

// slots is how much work this node takes at once, as things are now.
func (f *Fleet) slots() int {
	settings := f.settings()
	done, err := f.Gate.Admit()
	if err != nil {
		return 0
	}
	if done(); !settings.Serve {
		return 0
	}
	return settings.MaxRunning
}

func (f *Fleet) begin(s guestRecord, q inquiry) *guestJob {
	ctx, cancel := context.WithCancel(context.Background())
	v := &guestJob{guestRecord: s, cancel: cancel, attended: make(chan bool, 1)}
	if !q.Attended {
		v.attended <- false
	}
	all := &f.guestJobs
	all.mu.Lock()
	defer all.mu.Unlock()
	all.byID[s.ID], all.slots[s.ID] = v, true
	go func() {
		defer cancel()
		f.host(ctx, v, q.Order)
		all.mu.Lock()
		defer all.mu.Unlock()
		delete(all.byID, s.ID)
	}()
	return v
}

// host carries a remote job out, and passes its ending on. ctx ends when the requester cancels it.
func (f *Fleet) host(ctx context.Context, v *guestJob, o *order) {
	var err error
	switch {
	case v.Ending != nil:
	case v.Run != "" || o != nil && o.Exec == nil:
		v.Ending, err = f.hostSubagent(ctx, v, o)
	default:
		var release func()
		v.Ending, release, err = f.hostCommand(ctx, v, o)
		defer release()
	}
	f.guestJobs.freeSlot(v.ID)
	refusal, isFinal := errors.AsType[*wire.Refusal](err)
	switch {
	case err == nil:
	case f.life.Err() != nil || errors.Is(err, wire.Stopping) || !isFinal && ctx.Err() == nil:
		v.set(remoteStatus{}, err)
		return
	case ctx.Err() != nil:
		v.Ending = new(cutShort(jobdir.Cancelled, ""))
	default:
		v.Ending = new(refused(relayed(f.bus.Name, *refusal)))
	}
	crashpoint.Reach(crashpoint.VisitEnded)
	v.set(*v.Ending, nil)
	isTold := false
	select {
	case isTold = <-v.attended:
	case <-time.After(attendTimeout):
	}
	save := func(settled bool) bool {
		return retry(f.life, func() error { return f.saveGuestRecord(v.guestRecord, settled) })
	}
	if isTold || save(false) && retry(f.life, func() error { return f.publish(v, v.Ending) }) {
		crashpoint.Reach(crashpoint.VisitPublished)
		save(true)
	}
}

func (f *Fleet) publish(v *guestJob, s *remoteStatus) error {
	conn, err := f.bus.Conn(f.life)
	if err != nil {
		return err
	}
	err = conn.PublishEnding(f.life, v.Requester, []byte(store.Encoded(report{v.ID, v.Nonce, s})))
	if errors.Is(err, bus.ErrTooLarge) && s != nil {
		return f.publish(v, nil)
	}
	return err
}
