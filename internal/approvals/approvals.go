// Package approvals applies the policy to commands and tool calls, and holds what waits
// for a person. A request is stored before it is shown, so it and its answer survive a restart.
package approvals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/beacon"
	"github.com/drover/drover/internal/events"
	"github.com/drover/drover/internal/launch"
	"github.com/drover/drover/internal/ledger"
	"github.com/drover/drover/internal/store"
	"github.com/drover/drover/internal/wire"
)

// The kinds of approval.
const (
	KindQuestion = "question"
	KindExec     = "exec"
	// KindTool is a call of one of a hosted agent's own tools.
	KindTool = "tool"
)

const (
	// maxPending is far above what a person will get through.
	maxPending = 1000
	// maxRequestBytes is far above what a person will read.
	maxRequestBytes = 256 << 10
	// clockCheck bounds how late an expiry is after the machine has slept, when timers stand still.
	clockCheck = time.Minute

	byCaller, byTimeout = "its caller, who no longer waits", "tools.exec.approvalTimeoutMs"
)

// Desk is the approvals of one store.
type Desk struct {
	store   *store.Store
	events  *events.Log
	waiters sync.Map // from a waiter's beacon to its approval's id
	// startups has its Jobs once there is a guard.
	startups launch.Startups
}

// New returns the approvals of a store.
func New(s *store.Store, changes *events.Log) *Desk { return &Desk{store: s, events: changes} }

// Operations returns exec.approval.* and policy.*.
func (d *Desk) Operations() []api.Operation {
	return []api.Operation{
		api.Unary(wire.ListApprovals, "List what waits for a person, oldest first.", d.list),
		api.Unary(wire.ResolveApproval, "Decide an approval, or answer a question.", d.resolve).ForOperator(),
		api.Unary(wire.ListRulings, "List the latest decisions on commands and tool calls, oldest first.", d.history).ForOperator(),
		api.Unary(wire.CheckPolicy, "Say which rule matches each part of a command, or why none does.", d.check),
		api.Unary(wire.ListSavedRules, "List the rules that allow-always has saved.", d.listRules).ForOperator(),
		api.Unary(wire.RemoveSavedRule, "Remove a saved rule.", d.removeRule).ForOperator(),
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
	err := d.store.Write(func(tx *store.Tx) error {
		_, err := d.add(tx, request, patience)
		return err
	})
	if err != nil {
		return request, err
	}
	stored, err := d.await(ctx, request.ID)
	if err != nil && ctx.Err() != nil {
		return d.decide(request.ID, drover.Withdrawn, nil, byCaller)
	}
	return stored, err
}

// await returns an approval once it has a decision, or as it is when ctx ends.
func (d *Desk) await(ctx context.Context, id string) (drover.Approval, error) {
	decided, forget := d.watch(id)
	defer forget()
	for {
		next := decided.Next()
		stored, err := store.Read(d.store, func(q store.Querier) (drover.Approval, error) { return find(q, id) })
		if err != nil || stored.Decision != "" {
			return stored, err
		} else if time.Now().After(stored.ExpiresAt.Time()) {
			return d.decide(id, drover.Expired, nil, byTimeout)
		}
		select {
		case <-next:
		case <-time.After(min(time.Until(stored.ExpiresAt.Time()), clockCheck)):
		case <-ctx.Done():
			return stored, ctx.Err()
		}
	}
}

// watch returns the beacon of one approval's decision, which so wakes no other waiter.
func (d *Desk) watch(id string) (decided *beacon.Beacon, forget func()) {
	decided = &beacon.Beacon{}
	d.waiters.Store(decided, id)
	return decided, func() { d.waiters.Delete(decided) }
}

func (d *Desk) wake(id string) {
	for decided, awaited := range d.waiters.Range {
		if awaited == id {
			decided.(*beacon.Beacon).Flash()
		}
	}
}

// add reports false for a request that is there already.
func (d *Desk) add(tx *store.Tx, request drover.Approval, patience time.Duration) (added bool, err error) {
	if _, err := find(tx, request.ID); !errors.Is(err, wire.NotFound) {
		return false, err
	}
	request.CreatedAt = now()
	request.ExpiresAt = request.CreatedAt + drover.Instant(patience.Milliseconds())
	body := store.Encoded(request)
	counts, err := store.All(tx, func(n *int) []any { return []any{n} },
		`SELECT count(*) FROM approvals WHERE decision = '' AND expires_at > ?`, request.CreatedAt)
	switch {
	case err != nil:
		return false, err
	case counts[0] >= maxPending:
		return false, wire.Refuse(wire.Limit, "%d requests are already waiting for a person", maxPending)
	case len(body) > maxRequestBytes:
		return false, wire.Refuse(wire.Denied, "it needs a person's approval, and is too long to show: the limit is %d KiB", maxRequestBytes>>10)
	}
	if _, err := tx.Exec(`INSERT INTO approvals (id, decision, expires_at, body) VALUES (?, '', ?, ?)`, request.ID, request.ExpiresAt, body); err != nil {
		return false, err
	}
	if request.Kind != KindQuestion {
		if err := audit(tx, request, drover.Asked, request.Reason); err != nil {
			return false, err
		}
	}
	return true, d.events.Append(tx, request.SessionKey, drover.Event{Type: drover.EventApproval, Approval: &request})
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
func (d *Desk) decide(id string, decision drover.Decision, answers map[string]string, by string) (approval drover.Approval, err error) {
	err = d.store.Write(func(tx *store.Tx) (err error) {
		if approval, err = find(tx, id); err != nil || approval.Decision != "" {
			return err
		}
		if approval.Decision, approval.Answers = decision, answers; time.Now().After(approval.ExpiresAt.Time()) {
			approval.Decision, approval.Answers, by = drover.Expired, nil, byTimeout
		}
		return d.save(tx, approval, by)
	})
	return approval, err
}

func (d *Desk) save(tx *store.Tx, approval drover.Approval, by string) error {
	if _, err := tx.Exec(`UPDATE approvals SET decision = ?, body = ? WHERE id = ? AND decision = ''`, approval.Decision, store.Encoded(approval), approval.ID); err != nil {
		return err
	}
	if approval.Decision == drover.AllowAlways && len(approval.Saves) > 0 {
		if err := saveRules(tx, approval.Saves); err != nil {
			return err
		}
	}
	if approval.Kind != KindQuestion {
		outcome := drover.Refused
		if approval.Decision == drover.AllowOnce || approval.Decision == drover.AllowAlways {
			outcome = drover.Allowed
		}
		if err := audit(tx, approval, outcome, by); err != nil {
			return err
		}
	}
	tx.OnCommit(func() { d.wake(approval.ID) })
	return d.events.Append(tx, approval.SessionKey, drover.Event{Type: drover.EventApproval, Approval: &approval})
}

// Withdraw ends what a run was still asking, in the transaction that ends the run.
func (d *Desk) Withdraw(tx *store.Tx, runID string) error {
	waiting, err := pending(tx)
	for _, approval := range waiting {
		if approval.Decision = drover.Withdrawn; err == nil && approval.RunID == runID {
			err = d.save(tx, approval, byCaller)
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

func (d *Desk) resolve(_ context.Context, call *api.Call, in wire.Resolution) (drover.Approval, error) {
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
		by := "the operator"
		if call.Client == wire.Elicitation {
			by = "a person, in an MCP client's dialog"
		}
		approval, err = d.decide(in.ID, decision, in.Answers, fmt.Sprintf("%s (pid %d)", by, call.Process.PID))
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
