// Package inbox holds the notices of ended work until their sessions have them.
//
// "Once" means one notice with one id, offered until it is acknowledged. A crash
// just after a reply can make a client see it again; none can lose it.
package inbox

import (
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/ledger"
	"github.com/drover/drover/internal/ledger/events"
	"github.com/drover/drover/internal/ledger/store"
	"github.com/drover/drover/internal/sys/broadcast"
	"github.com/drover/drover/internal/sys/proctree"
)

const (
	// maxListed bounds one reading of the inbox.
	maxListed = 1000
	// maxKept is far above what live sessions leave unread. Past it, Prune drops the oldest.
	maxKept = 100_000
)

// The kinds of notice.
const (
	KindExec     = "exec"
	KindSubagent = "subagent"
	KindCron     = "cron"
)

// Inbox is the notices of one store.
type Inbox struct {
	store    *store.Store
	ledger   *ledger.Ledger
	events   *events.Log
	log      *slog.Logger
	onAck    []func(drover.Notice)
	changed  broadcast.Signal
	retrying atomic.Bool

	// reading makes taking notices and ending a hold exclude each other, or a
	// notice that was read just before its acknowledgement would ride again.
	reading sync.Mutex

	mu sync.Mutex
	// counts is each session's stored notices, which spares most calls the database. It is nil while unknown.
	counts map[string]int
	// uncounted are the sessions that the open transaction posts to. Readers can see its commit before counts does.
	uncounted map[string]bool
	// held counts the replies in flight that speak of each notice, written or not.
	held map[string]int
	// unsaved are acknowledged notices that the disk would not let go.
	unsaved map[string]bool
}

// New returns the inbox of a store.
func New(s *store.Store, tasks *ledger.Ledger, changes *events.Log, log *slog.Logger) *Inbox {
	in := &Inbox{store: s, ledger: tasks, events: changes, log: log, uncounted: map[string]bool{}, held: map[string]int{}, unsaved: map[string]bool{}}
	s.OnReplace(func() { in.update(func() { in.counts = nil }) })
	return in
}

// OnAck has f told of each acknowledgement, before it is stored. It is called before the first operation.
func (in *Inbox) OnAck(f func(drover.Notice)) { in.onAck = append(in.onAck, f) }

// Starter is the client process that started some work, or the zero value.
type Starter = jobdir.Starter

// NoticeID returns the id of the notice of a task's end.
func NoticeID(taskID string) string { return ledger.TaskID("notice:" + taskID) }

func (in *Inbox) update(change func()) {
	in.mu.Lock()
	change()
	in.mu.Unlock()
	in.changed.Broadcast()
}

// Post adds a notice, in the transaction that ends its task. While client, the
// process that started the work, lives, it rides on no other client's results.
func (in *Inbox) Post(tx *store.Tx, notice drover.Notice, client Starter) error {
	body := store.Encoded(stored{Notice: notice, Subagent: client.Subagent})
	added, err := tx.Changed(`INSERT OR IGNORE INTO notices (id, session, task_id, client_pid, client_start, body) VALUES (?, ?, ?, ?, ?, ?)`,
		notice.ID, notice.SessionKey, notice.TaskID, client.PID, client.Start, body)
	if !added {
		return err
	}
	in.expect(tx, notice.SessionKey)
	in.countOnCommit(tx, notice.SessionKey, 1)
	return in.events.Append(tx, notice.SessionKey, drover.Event{Type: drover.EventNotice, Notice: &notice})
}

// Withdraw removes a notice, if it is there, because its session has been told.
func (in *Inbox) Withdraw(tx *store.Tx, id string) error {
	removed, err := store.Bodies[drover.Notice](tx, `DELETE FROM notices WHERE id = ? RETURNING body`, id)
	if len(removed) == 0 {
		return err
	}
	notice := removed[0]
	notice.Text = ""
	in.countOnCommit(tx, notice.SessionKey, -1)
	if err := in.ledger.SetDelivery(tx, notice.TaskID, ledger.DeliveryQueued, ledger.Delivered); err != nil {
		return err
	}
	return in.events.Append(tx, notice.SessionKey, drover.Event{Type: drover.EventAck, Notice: &notice})
}

// Orphan removes the notices of a session that is being deleted.
func (in *Inbox) Orphan(tx *store.Tx, session string) error {
	notices, err := store.Bodies[drover.Notice](tx, `SELECT body FROM notices WHERE session = ?`, session)
	for _, notice := range notices {
		err = errors.Join(err, in.ledger.SetDelivery(tx, notice.TaskID, ledger.DeliveryQueued, ledger.DeliveryParentMissing), in.Withdraw(tx, notice.ID))
	}
	return err
}

func (in *Inbox) expect(tx *store.Tx, session string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.uncounted[session] = true
	tx.OnEnd(func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		delete(in.uncounted, session)
	})
}

func (in *Inbox) countOnCommit(tx *store.Tx, session string, change int) {
	tx.OnCommit(func() {
		in.update(func() {
			if in.counts == nil {
				return
			}
			if in.counts[session] += change; in.counts[session] <= 0 {
				delete(in.counts, session)
			}
		})
	})
}

// Recount learns which sessions have notices. Until it has, each call asks the database.
func (in *Inbox) Recount(tx *store.Tx) error {
	type tally struct {
		session string
		notices int
	}
	tallies, err := store.All(tx, func(t *tally) []any { return []any{&t.session, &t.notices} },
		`SELECT session, count(*) FROM notices GROUP BY session`)
	counts := map[string]int{}
	for _, t := range tallies {
		counts[t.session] = t.notices
	}
	tx.OnCommit(func() { in.update(func() { in.counts = counts }) })
	return err
}

// Prune drops the oldest notices while there are more than any sessions will read.
func (in *Inbox) Prune() error {
	return in.store.Write(func(tx *store.Tx) error {
		dropped, err := tx.Changed(`DELETE FROM notices WHERE seq <= (SELECT seq FROM notices ORDER BY seq DESC LIMIT 1 OFFSET ?)`, maxKept)
		if !dropped {
			return err
		}
		in.log.Warn("the oldest unread notices were dropped", "kept", maxKept)
		return in.Recount(tx)
	})
}

// stored is a row of notices. Its exported fields are the body.
type stored struct {
	drover.Notice
	Subagent string `json:"subagent,omitempty"`
	client   proctree.ID
}

// Changed returns a channel that is closed when a notice is next posted, removed, held or released.
func (in *Inbox) Changed() <-chan struct{} { return in.changed.Wait() }

// MayHave is false if a session, or with "" every session, is known to have no notice. It costs no query.
func (in *Inbox) MayHave(session string) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.counts == nil || session == "" && len(in.counts)+len(in.uncounted) > 0 || in.counts[session] > 0 || in.uncounted[session]
}

// Peek returns a session's oldest notices, held or not.
func (in *Inbox) Peek(session string) ([]drover.Notice, error) {
	waiting, err := in.read(session)
	notices := make([]drover.Notice, len(waiting))
	for i, notice := range waiting {
		notices[i] = notice.Notice
	}
	return notices, err
}

// read returns the oldest notices of a session, or with "" of all.
func (in *Inbox) read(session string) ([]stored, error) {
	if !in.MayHave(session) {
		return nil, nil
	}
	where := "session = ?"
	if session == "" {
		where = "session > ?"
	}
	notices, err := store.Read(in.store, func(q store.Querier) ([]stored, error) {
		return store.All(q, func(s *stored) []any { return []any{store.Decoded(s), &s.client.PID, &s.client.Start} },
			`SELECT body, client_pid, client_start FROM notices WHERE `+where+` ORDER BY seq LIMIT ?`, session, maxListed)
	})
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.DeleteFunc(notices, func(s stored) bool { return in.unsaved[s.ID] }), err
}
