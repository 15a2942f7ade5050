// Package webhook posts endings to announce.webhook, as the Standard Webhooks
// specification says.
//
// A post is queued in the transaction that ends its task, and leaves the queue
// only once it has been taken. So it arrives at least once, always under one id.
package webhook

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/agent/hosting"
	"github.com/drover/drover/internal/command/output"
	"github.com/drover/drover/internal/config"
	"github.com/drover/drover/internal/ledger"
	"github.com/drover/drover/internal/ledger/store"
	"github.com/drover/drover/internal/sys/broadcast"
)

const (
	// The pause after a failure doubles from firstPause to longestPause, so maxAttempts take about a day.
	firstPause, longestPause = time.Second, time.Hour
	maxAttempts              = 36
	// maxQueued is far above a day's endings. Past it, a post fails at once.
	maxQueued = 10_000
	atOnce    = 8
)

// Outbox is the posts of one store that have yet to arrive.
type Outbox struct {
	store  *store.Store
	ledger *ledger.Ledger
	config *config.File
	log    *slog.Logger
	queued broadcast.Signal
}

// New returns an outbox that posts nothing until Run.
func New(s *store.Store, tasks *ledger.Ledger, file *config.File, log *slog.Logger) *Outbox {
	return &Outbox{store: s, ledger: tasks, config: file, log: log}
}

type payload struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      ending    `json:"data"`
}

type ending struct {
	// SessionKey is the session that the news is for.
	SessionKey      string            `json:"sessionKey"`
	Text            string            `json:"text"`
	TaskID          string            `json:"taskId"`
	RunID           string            `json:"runId"`
	ChildSessionKey string            `json:"childSessionKey,omitempty"`
	Label           string            `json:"label,omitempty"`
	Status          drover.TaskStatus `json:"status"`
	Error           string            `json:"error,omitempty"`
	Reply           string            `json:"reply,omitempty"`
	Partial         bool              `json:"partial,omitempty"`
	Truncated       bool              `json:"truncated,omitempty"`
	Usage           *drover.Usage     `json:"usage,omitempty"`
}

// Queue is hosting.Options.Deliver.
func (o *Outbox) Queue(tx *store.Tx, task drover.Task, run drover.Run, notice *drover.Notice) error {
	file, configErr := o.config.Load()
	if configErr == nil && file.Webhook().URL == "" { // a broken file may name one
		return nil
	}
	waiting, err := CountQueued(tx)
	if err != nil {
		return err
	}
	if waiting >= maxQueued {
		o.log.Warn("too many posts wait for the webhook, so this one is dropped", "task", task.ID, "waiting", waiting)
		return o.settle(tx, task.ID, ledger.DeliveryFailed)
	}
	data := ending{
		SessionKey: task.OwnerKey, TaskID: task.ID, RunID: run.ID, Label: task.Label,
		Status: task.Status, Error: run.Error, Partial: run.Partial, Usage: run.Usage,
	}
	if !hosting.IsSilent(run.Reply) {
		data.Reply, data.Truncated = output.Cut(run.Reply, file.For(task.AgentID, nil).PendingMaxOutputChars)
	}
	kind := "agent.replied"
	if data.Text = data.Reply; notice != nil {
		kind, data.Text, data.ChildSessionKey = "subagent.ended", notice.Text, run.SessionKey
	}
	tx.OnCommit(o.queued.Broadcast)
	_, err = tx.Exec(`INSERT OR IGNORE INTO posts (id, task_id, due_at, body) VALUES (?, ?, ?, ?)`,
		ledger.NoticeID(task.ID), task.ID, time.Now().UnixMilli(), store.Encoded(payload{kind, task.EndedAt.Time().UTC(), data}))
	return err
}

// CountQueued counts the posts that the webhook has yet to take.
func CountQueued(q store.Querier) (int, error) { return store.Count(q, `SELECT count(*) FROM posts`) }

// settle shows a post's fate in its task. That a task's notice is delivered is for its session to say.
func (o *Outbox) settle(tx *store.Tx, taskID, status string) error {
	task, err := ledger.Find(tx, taskID)
	if task == nil || status == ledger.Delivered && task.DeliveryStatus != ledger.DeliveryNotApplicable {
		return err
	}
	return o.ledger.SetDelivery(tx, taskID, task.DeliveryStatus, status)
}

type post struct {
	id, taskID string
	attempts   int
	dueAt      drover.Instant
	body       []byte
}

// Run posts what is queued, by this daemon or an earlier one, until ctx ends.
func (o *Outbox) Run(ctx context.Context) {
	for failing := false; ctx.Err() == nil; {
		queued := o.queued.Wait()
		pause, err := o.postDue(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			o.log.Warn("the webhook waits until the ledger can be used", "error", err)
		}
		if failing = err != nil; failing {
			pause = 5 * firstPause // a post whose success was not stored is made again
		}
		select {
		case <-queued:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// postDue makes a few attempts, and returns the time until the next.
func (o *Outbox) postDue(ctx context.Context) (pause time.Duration, err error) {
	next, err := store.Read(o.store, func(q store.Querier) ([]post, error) {
		return store.All(q, func(p *post) []any { return []any{&p.id, &p.taskID, &p.attempts, &p.dueAt, &p.body} },
			`SELECT id, task_id, attempts, due_at, body FROM posts ORDER BY due_at, seq LIMIT ?`, atOnce)
	})
	if len(next) == 0 {
		return longestPause, err
	}
	var attempts sync.WaitGroup
	errs, pause := make([]error, len(next)), longestPause
	for i, p := range next {
		left := time.Until(p.dueAt.Time())
		if left <= 0 || left > 2*longestPause { // the clock has been put back
			left = 0
			attempts.Go(func() { errs[i] = o.attempt(ctx, p) })
		}
		pause = min(pause, left)
	}
	attempts.Wait()
	return pause, errors.Join(errs...)
}

// attempt makes one post, and stores its outcome.
func (o *Outbox) attempt(ctx context.Context, p post) error {
	retryAfter, failure := o.send(ctx, p)
	if failure != nil && ctx.Err() != nil {
		return nil
	}
	p.attempts++
	givesUp := failure != nil && (p.attempts >= maxAttempts || errors.Is(failure, errUnwanted))
	if givesUp {
		o.log.Warn("the webhook is given up on", "task", p.taskID, "attempts", p.attempts, "error", failure)
	} else if failure != nil && p.attempts == 1 {
		o.log.Warn("cannot post to the webhook; it is tried again", "task", p.taskID, "error", failure)
	}
	return o.store.Write(func(tx *store.Tx) error {
		if failure != nil && !givesUp {
			due := time.Now().Add(min(max(backoff(p.attempts), retryAfter), longestPause))
			_, err := tx.Exec(`UPDATE posts SET attempts = ?, due_at = ? WHERE id = ?`, p.attempts, due.UnixMilli(), p.id)
			return err
		}
		_, err := tx.Exec(`DELETE FROM posts WHERE id = ?`, p.id)
		return cmp.Or(err, o.settle(tx, p.taskID, map[bool]string{true: ledger.DeliveryFailed, false: ledger.Delivered}[givesUp]))
	})
}

// backoff has jitter, so that the posts of one outage do not all come back together.
func backoff(failures int) time.Duration {
	const doublings = 12 // to just past longestPause
	pause := firstPause << min(failures-1, doublings)
	return pause + rand.N(pause/4)
}
