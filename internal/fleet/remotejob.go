package fleet

import (
	"cmp"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/approvals"
	"github.com/drover/drover/internal/command/sandbox"
	"github.com/drover/drover/internal/fleet/bus"
	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/keeper/mask"
	"github.com/drover/drover/internal/ledger"
	"github.com/drover/drover/internal/ledger/store"
	"github.com/drover/drover/internal/sys/broadcast"
	"github.com/drover/drover/internal/sys/crashpoint"
)

const (
	// idLength is more than that of a local command's id.
	idLength = jobdir.RemoteIDLength
	// At most maxLive remote jobs have not ended, and those that have not started hold at most maxOrderBytes.
	maxLive, maxOrderBytes = 10_000, 256 << 20
	// claimWindow is how long the caller of a foreground command has to come back after a restart.
	claimWindow = 5 * time.Second
)

// record is a remote job at one instant, and as it is stored.
type record struct {
	ID    string `json:"id"`
	Nonce string `json:"seal"`
	// Session and Call are the call that asked for it. For a sub-agent they are its session and its run.
	Session    string         `json:"session"`
	Call       string         `json:"call"`
	Key        string         `json:"key,omitempty"`
	Client     ledger.Starter `json:"client,omitzero"`
	IsSubagent bool           `json:"isSubagent,omitempty"`
	// Command is for display.
	Command   string         `json:"command,omitempty"`
	Terminal  bool           `json:"terminal,omitempty"`
	Rights    sandbox.Rights `json:"rights,omitzero"`
	CreatedAt drover.Instant `json:"createdAt"`
	CleanupMs int64          `json:"cleanupMs,omitempty"`

	Selector selector `json:"selector"`
	// Order is kept until the work has started.
	Order *order `json:"order,omitempty"`
	// Secrets are those that the order spells out. They are kept until its end, so that a restart does not unmask its notice.
	Secrets []mask.Secret `json:"secrets,omitempty"`
	// Referral is set while a person on this machine is asked.
	Referral *approvals.Referral `json:"referral,omitempty"`
	// Worker is the only node that may ever have the order. It changes only while none can have had it.
	Worker bus.Address  `json:"worker,omitzero"`
	Cancel bool         `json:"cancel,omitempty"`
	Status remoteStatus `json:"standing"`

	// Listed says that a caller has the id, and Background that it is a task.
	Listed     bool           `json:"listed,omitempty"`
	Background bool           `json:"background,omitempty"`
	Removed    bool           `json:"removed,omitempty"`
	Service    bool           `json:"service,omitempty"`
	ReadAt     drover.Instant `json:"readAt,omitempty"`
}

func (r *record) hasEnded() bool { return r.Status.Phase == ended }

// hasJob reports whether its worker has had a command under its id.
func (r *record) hasJob() bool { return r.Status.Job != nil }

// node is its worker, or what it waits for.
func (r *record) node() string { return cmp.Or(r.Worker.Node, string(r.Selector)) }

// isSpent reports whether nobody can ask for it any more.
func (r *record) isSpent() bool {
	if !r.hasEnded() {
		return false
	}
	if r.ReadAt != 0 && !r.lingers() {
		return r.Removed || int64(now()-r.ReadAt) >= r.CleanupMs
	}
	return r.Removed || time.Since(r.endedAt().Time()) >= ledger.Retention
}

func (r *record) lingers() bool { return r.hasJob() && len(r.Status.Job.Lingering) > 0 }

func (r *record) endedAt() drover.Instant {
	if r.Status.Exit != nil {
		return drover.Instant(r.Status.Exit.At)
	}
	return r.Status.Run.EndedAt
}

// remoteJob is work that this node has asked of another.
type remoteJob struct {
	current atomic.Pointer[record]
	// secrets are its caller's. A restart leaves only those of its record.
	secrets []mask.Secret
	// calls counts those that wait for it as exec does.
	calls   atomic.Int32
	driven  atomic.Bool
	trouble atomic.Pointer[error] // why the last attempt to reach its node failed
	// changed is for those who wait for it, and poked for its own goroutine.
	changed, poked broadcast.Signal

	mu sync.Mutex // orders changes
	// unsent says that its Worker cannot have heard of it, and direct that it did not come by a queue.
	unsent, direct bool
	forgotten      bool
}

func (e *remoteJob) load() *record { return e.current.Load() }

func (e *remoteJob) troubled() error { return *cmp.Or(e.trouble.Load(), new(error)) }

func (e *remoteJob) setTrouble(err error) {
	e.trouble.Store(&err)
	e.changed.Broadcast()
}

type callKey struct{ session, name string }

// remoteJobs are all that are not spent.
type remoteJobs struct {
	mu            sync.Mutex
	byID          map[string]*remoteJob
	byCall, byKey map[callKey]*remoteJob
	// adding makes looking for a call's remote job and adding it one step, and is taken before mu.
	adding           sync.Mutex
	live, orderBytes atomic.Int64
}

func (all *remoteJobs) put(e *remoteJob) {
	r := e.load()
	all.count(r, 1)
	all.mu.Lock()
	defer all.mu.Unlock()
	all.byID[r.ID], all.byCall[callKey{r.Session, r.Call}] = e, e
	if r.Key != "" {
		all.byKey[callKey{r.Session, r.Key}] = e
	}
}

func (all *remoteJobs) count(r *record, sign int64) {
	if !r.hasEnded() {
		all.live.Add(sign)
		all.orderBytes.Add(sign * int64(r.Order.size()))
	}
}

func (all *remoteJobs) get(id string) *remoteJob {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.byID[id]
}

// repeated returns the remote job that a call repeats, by its id or its key.
func (all *remoteJobs) repeated(session, call, key string) *remoteJob {
	all.mu.Lock()
	defer all.mu.Unlock()
	if e := all.byKey[callKey{session, key}]; e != nil && !e.load().Removed && !e.load().isSpent() && e.load().Status.Refusal == nil {
		return cmp.Or(all.byCall[callKey{session, call}], e)
	}
	return all.byCall[callKey{session, call}]
}

func (all *remoteJobs) where(holds func(*record) bool) []*remoteJob {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(all.byID)), func(e *remoteJob) bool { return !holds(e.load()) })
}

func (f *Fleet) loadRemoteJobs() error {
	all := &f.remoteJobs
	all.byID, all.byCall, all.byKey = map[string]*remoteJob{}, map[callKey]*remoteJob{}, map[callKey]*remoteJob{}
	records, err := store.Read(f.Store, func(q store.Querier) ([]record, error) {
		return store.Bodies[record](q, `SELECT body FROM fleet_errands ORDER BY rowid`)
	})
	for _, r := range records {
		e := &remoteJob{secrets: r.Secrets}
		e.current.Store(&r)
		all.put(e)
	}
	return err
}

func (f *Fleet) resumeRemoteJobs() {
	for _, e := range f.remoteJobs.where(func(r *record) bool { return !r.hasEnded() }) {
		go f.drive(e)
	}
	unlisted := f.remoteJobs.where(func(r *record) bool { return !r.Listed && !r.IsSubagent && !r.Removed })
	time.AfterFunc(claimWindow, func() {
		for _, e := range unlisted {
			if e.calls.Load() == 0 { // its caller is gone, so its session hears of it as of any background command
				retry(f.life, func() error { return f.change(e, toBackground) })
			}
		}
	})
}

func toBackground(r *record) { r.Listed, r.Background = true, true }

func newID() string {
	for {
		if id := strings.ToLower(rand.Text()[:idLength]); isID(id) {
			return id
		}
	}
}

// isID reports whether a text is a remote job's id, which never looks like a number and can name a folder.
func isID(text string) bool {
	return len(text) == idLength && jobdir.IsID(text)
}

// add makes a new remote job, unless its call has one already. The caller drives it if it isNew.
// began is the time of the first attempt at its call, or zero if that has no others.
func (f *Fleet) add(r record, secrets []mask.Secret, began time.Time) (e *remoteJob, isNew bool, err error) {
	all := &f.remoteJobs
	all.adding.Lock()
	defer all.adding.Unlock()
	if e := all.repeated(r.Session, r.Call, r.Key); e != nil {
		return e, false, nil
	}
	if !began.IsZero() {
		if err := f.Jobs.CheckCall(r.Session, r.Call, began); err != nil {
			return nil, false, wire.Refuse(wire.Conflict, "%v", err)
		}
	}
	if live := all.live.Load(); live >= maxLive || all.orderBytes.Load()+int64(r.Order.size()) > maxOrderBytes {
		return nil, false, wire.Refuse(wire.Limit, "%d commands and sub-agents are on other nodes or wait for one; the limit is %d, with %d MiB of text",
			live, maxLive, maxOrderBytes>>20)
	}
	r.ID, r.Nonce, r.CreatedAt = newID(), rand.Text(), now()
	r.Secrets = mask.Within(secrets, r.Order.texts()...)
	if len(r.Secrets) > 0 {
		r.Order.Caller.Secrets = r.Secrets
	}
	// A command that only goes into a queue is stored when it is claimed or listed. Until then its call can make it again.
	if r.Worker.Node != "" || r.Referral != nil || r.IsSubagent {
		if err := f.save(&r, false); err != nil {
			return nil, false, err
		}
	}
	crashpoint.Reach(crashpoint.ErrandStored)
	e = &remoteJob{secrets: secrets, unsent: true, direct: r.Worker.Node != ""}
	e.current.Store(&r)
	all.put(e)
	return e, true, nil
}

func (f *Fleet) save(r *record, dropsSecrets bool) error {
	return f.Store.Write(func(tx *store.Tx) error {
		if dropsSecrets {
			tx.DeletesPrivateText()
		}
		_, err := tx.Exec(`INSERT INTO fleet_errands (id, body) VALUES (?1, ?2) ON CONFLICT (id) DO UPDATE SET body = ?2`, r.ID, store.Encoded(r))
		return errors.Join(err, f.keepTask(tx, r))
	})
}

// change stores a change with its effect on the ledger, or else does not make it. edit runs under the remote job's lock.
func (f *Fleet) change(e *remoteJob, edit func(*record)) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	before := e.load()
	after := *before
	if edit(&after); e.forgotten {
		return nil
	}
	if differs(*before, after) {
		if err := f.save(&after, len(before.Secrets) > len(after.Secrets)); err != nil {
			return err
		}
	}
	f.replace(e, &after)
	return nil
}

// endQuietly spares the disk the ending of a remote job that is about to be forgotten.
func (f *Fleet) endQuietly(e *remoteJob, ending remoteStatus) {
	e.mu.Lock()
	defer e.mu.Unlock()
	after := *e.load()
	after.Status, after.Order = ending, nil
	f.replace(e, &after)
}

func (f *Fleet) replace(e *remoteJob, after *record) {
	before := e.current.Swap(after)
	f.remoteJobs.count(before, -1)
	f.remoteJobs.count(after, 1)
	e.changed.Broadcast()
	if after.hasEnded() && !before.hasEnded() {
		e.poked.Broadcast()
	}
}

// differs reports whether a change must be stored. That a foreground command runs can be asked again.
func differs(a, b record) bool {
	return a.Worker != b.Worker || a.Cancel != b.Cancel || a.Referral != b.Referral || a.ReadAt != b.ReadAt ||
		a.Listed != b.Listed || a.Background != b.Background || a.Removed != b.Removed || a.Service != b.Service ||
		a.Status.Phase != b.Status.Phase && (b.Listed || b.IsSubagent || b.hasEnded())
}

// learn takes in a worker's word, unless a later one is known.
func (f *Fleet) learn(e *remoteJob, s remoteStatus) error {
	if s.Phase > ended || s.Phase == ended && s.Exit == nil && s.Run == nil {
		return errors.New("its answer makes no sense to this version of drover")
	}
	return f.change(e, func(r *record) { f.advance(e, r, s) })
}

func (f *Fleet) advance(e *remoteJob, r *record, s remoteStatus) {
	s = s.masked(f.secretsOf(e, nil))
	if r.hasEnded() && s.Job != nil && s.Phase == ended {
		r.Status.Job = s.Job // what lingers may have gone
	}
	if r.hasEnded() || s.Phase < r.Status.Phase {
		return
	}
	if r.Status = s; s.Phase >= running {
		r.Order, r.Referral = nil, nil
	}
	if r.hasEnded() {
		r.Secrets = nil
	}
}

// forget deletes a remote job that has ended.
func (f *Fleet) forget(e *remoteJob) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	r := e.load()
	if !r.IsSubagent && r.Status.Refusal == nil {
		f.Jobs.RetireCall(r.Session, r.Call)
	}
	err := f.Store.Write(func(tx *store.Tx) error {
		if len(r.Secrets) > 0 { // it has ended quietly
			tx.DeletesPrivateText()
		}
		_, err := tx.Exec(`DELETE FROM fleet_errands WHERE id = ?`, r.ID)
		return err
	})
	if err != nil {
		return err
	}
	e.forgotten = true
	all := &f.remoteJobs
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.byID, r.ID)
	delete(all.byCall, callKey{r.Session, r.Call})
	if key := (callKey{r.Session, r.Key}); all.byKey[key] == e {
		delete(all.byKey, key)
	}
	return nil
}

func (f *Fleet) pruneRemoteJobs() error {
	for _, e := range f.remoteJobs.where((*record).hasEnded) {
		r := e.load()
		isSpent := r.isSpent()
		if r.IsSubagent { // its run has all of it, once that has ended too
			task, err := f.Host.Task(r.Call)
			isSpent = err == nil && (task == nil || task.Status.Ended())
		}
		if !isSpent {
			continue
		}
		if err := f.forget(e); err != nil {
			return err
		}
	}
	return nil
}
