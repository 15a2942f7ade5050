// Package approvals holds what waits for a person. A request is stored before
// it is shown, so it and its answer survive a restart.
package approvals

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/beacon"
	"github.com/drover/drover/internal/events"
	"github.com/drover/drover/internal/ledger"
	"github.com/drover/drover/internal/store"
	"github.com/drover/drover/internal/wire"
)

// KindQuestion is an approval that asks for answers.
const KindQuestion = "question"

// maxPending is far above what a person will get through.
const maxPending = 1000

// Desk is the approvals of one store.
type Desk struct {
	store   *store.Store
	events  *events.Log
	decided beacon.Beacon
}

// New returns the approvals of a store.
func New(s *store.Store, changes *events.Log) *Desk { return &Desk{store: s, events: changes} }

// Operations returns exec.approval.*.
func (d *Desk) Operations() []api.Operation {
	return []api.Operation{
		api.Unary(wire.ListApprovals, "List what waits for a person, oldest first.", d.list),
		api.Unary(wire.ResolveApproval, "Decide an approval, or answer a question.", d.resolve).ForOperator(),
	}
}

// ID returns the id of the approval for something that has this name in every daemon.
func ID(name string) string {
	const length = 13 // short enough to type
	return ledger.TaskID("approval:" + name)[:length]
}

// Ask stores a request, unless its ID is there already, and returns it once it
// has a decision. If ctx ends first, it is withdrawn.
func (d *Desk) Ask(ctx context.Context, request drover.Approval, patience time.Duration) (drover.Approval, error) {
	now := time.Now()
	request.CreatedAt, request.ExpiresAt = drover.Instant(now.UnixMilli()), drover.Instant(now.Add(patience).UnixMilli())
	if err := d.store.Write(func(tx *store.Tx) error { return d.add(tx, request) }); err != nil {
		return request, err
	}
	for {
		decided := d.decided.Next()
		stored, err := store.Read(d.store, func(q store.Querier) (drover.Approval, error) { return find(q, request.ID) })
		if err != nil || stored.Decision != "" {
			return stored, err
		}
		select {
		case <-decided:
		case <-time.After(time.Until(stored.ExpiresAt.Time())):
			return d.decide(request.ID, drover.Expired, nil)
		case <-ctx.Done():
			return d.decide(request.ID, drover.Withdrawn, nil)
		}
	}
}

func (d *Desk) add(tx *store.Tx, request drover.Approval) error {
	if _, err := find(tx, request.ID); err == nil {
		return nil
	}
	if waiting, err := pending(tx); err != nil || len(waiting) >= maxPending {
		return cmp.Or[error](err, wire.Refuse(wire.Limit, "%d requests are already waiting for a person", maxPending))
	}
	_, err := tx.Exec(`INSERT INTO approvals (id, decision, expires_at, body) VALUES (?, '', ?, ?)`, request.ID, request.ExpiresAt, store.Encoded(request))
	if err != nil {
		return err
	}
	return d.events.Append(tx, request.SessionKey, drover.Event{Type: drover.EventApproval, Approval: &request})
}

func find(q store.Querier, id string) (drover.Approval, error) {
	found, err := store.Bodies[drover.Approval](q, `SELECT body FROM approvals WHERE id = ?`, id)
	if len(found) == 0 {
		return drover.Approval{}, cmp.Or[error](err, wire.Refuse(wire.NotFound, "no approval %.80q", id))
	}
	return found[0], err
}

func pending(q store.Querier) ([]drover.Approval, error) {
	return store.Bodies[drover.Approval](q, `SELECT body FROM approvals WHERE decision = '' AND expires_at > ? ORDER BY seq`, time.Now().UnixMilli())
}

// decide returns the approval with the decision that came first.
func (d *Desk) decide(id string, decision drover.Decision, answers map[string]string) (approval drover.Approval, err error) {
	err = d.store.Write(func(tx *store.Tx) (err error) {
		if approval, err = find(tx, id); err != nil || approval.Decision != "" {
			return err
		}
		if approval.Decision, approval.Answers = decision, answers; time.Now().After(approval.ExpiresAt.Time()) {
			approval.Decision, approval.Answers = drover.Expired, nil
		}
		return d.save(tx, approval)
	})
	return approval, err
}

func (d *Desk) save(tx *store.Tx, approval drover.Approval) error {
	if _, err := tx.Exec(`UPDATE approvals SET decision = ?, body = ? WHERE id = ? AND decision = ''`, approval.Decision, store.Encoded(approval), approval.ID); err != nil {
		return err
	}
	tx.OnCommit(d.decided.Flash)
	return d.events.Append(tx, approval.SessionKey, drover.Event{Type: drover.EventApproval, Approval: &approval})
}

// Withdraw ends what a run was still asking, in the transaction that ends the run.
func (d *Desk) Withdraw(tx *store.Tx, runID string) error {
	waiting, err := pending(tx)
	for _, approval := range waiting {
		if approval.Decision = drover.Withdrawn; err == nil && approval.RunID == runID {
			err = d.save(tx, approval)
		}
	}
	return err
}

// Prune deletes the approvals that are as old as the tasks that are pruned.
func (d *Desk) Prune(now time.Time) error {
	return d.store.Write(func(tx *store.Tx) error {
		_, err := tx.Exec(`DELETE FROM approvals WHERE expires_at < ?`, now.Add(-ledger.Retention).UnixMilli())
		return err
	})
}

func (d *Desk) list(_ context.Context, call *api.Call, _ wire.None) (wire.Approvals[drover.Approval], error) {
	waiting, err := store.Read(d.store, pending)
	return wire.Approvals[drover.Approval]{Approvals: slices.DeleteFunc(waiting, func(a drover.Approval) bool { return !call.Sees(a.SessionKey) })}, err
}

func (d *Desk) resolve(_ context.Context, _ *api.Call, in wire.Resolution) (drover.Approval, error) {
	decision := drover.Decision(in.Decision)
	if !slices.Contains([]drover.Decision{drover.AllowOnce, drover.AllowAlways, drover.Deny}, decision) {
		return drover.Approval{}, wire.Refuse(wire.Invalid, "decision must be allow-once, allow-always or deny, not %.40q", in.Decision)
	}
	approval, err := store.Read(d.store, func(q store.Querier) (drover.Approval, error) { return find(q, in.ID) })
	if decision == drover.Deny {
		in.Answers = nil
	} else if err == nil && approval.Decision == "" {
		err = checkAnswers(approval, in.Answers)
	}
	if err == nil {
		approval, err = d.decide(in.ID, decision, in.Answers)
	}
	// The same decision again is a retry of the call that made it.
	if err == nil && (approval.Decision != decision || !maps.Equal(approval.Answers, in.Answers)) {
		err = wire.Refuse(wire.Conflict, "approval %s has already ended: %s", approval.ID, approval.Decision)
	}
	return approval, err
}

func checkAnswers(approval drover.Approval, answers map[string]string) error {
	var asked []string
	for _, question := range approval.Questions {
		asked = append(asked, question.Text)
	}
	for text, answer := range answers {
		if strings.TrimSpace(answer) == "" {
			return wire.Refuse(wire.Invalid, "the answer to %.200q is empty", text)
		}
		if !slices.Contains(asked, text) {
			return wire.Refuse(wire.Invalid, "answers has %.200q, which was not asked; the questions are %q", text, asked)
		}
	}
	if len(answers) == 0 && len(asked) > 0 {
		return wire.Refuse(wire.Invalid, "a question needs answers, by its text: %q; deny leaves it to the agent", asked)
	}
	return nil
}
