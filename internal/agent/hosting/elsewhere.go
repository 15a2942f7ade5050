package hosting

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/command/sandbox"
	"github.com/drover/drover/internal/keeper/mask"
	"github.com/drover/drover/internal/ledger"
	"github.com/drover/drover/internal/ledger/store"
)

// Elsewhere runs work on other nodes.
type Elsewhere interface {
	// Delegate has a run carried out, once however often it is called, and waits for its end.
	// If ctx ends, it cancels the run, or stores that wish and returns an error.
	Delegate(ctx context.Context, d Delegation) (Outcome, error)
	// CancelCommands stops the commands of the sessions that match.
	CancelCommands(ctx context.Context, matches func(session string) bool) error
	// IsService reports whether a command has no deadline or was seen to become ready, and so is not expected to end.
	IsService(id string) bool
}

// Remote says where a session's agent runs. Its runs are still kept, limited and announced here.
type Remote struct {
	// Node is a selector, until the first run has started as the Session of that node.
	Node    string `json:"node"`
	Session string `json:"session,omitempty"`
	// Dir and Runtime are as they were asked for, since they mean something only there.
	Dir     string `json:"dir,omitempty"`
	Runtime string `json:"runtime,omitempty"`
}

// Delegation is a run for another node.
type Delegation struct {
	RunInfo
	Remote               Remote
	Requester            sessionkey.Key
	Prompt, Label, Model string
	// Rights bind it there too. Home is what ~ meant in them.
	Rights  sandbox.Rights
	Home    string
	Secrets []mask.Secret
	// Started is told where it runs.
	Started func(node, session string)
}

// Outcome is how a run has ended on another node.
type Outcome struct {
	Run    drover.Run
	Status drover.TaskStatus
}

// delegate is converse for a Remote session. The other node has the lanes, the timer and the full transcript.
func (r *run) delegate(ctx context.Context) error {
	h, result := r.host, &r.record.Result
	s, err := h.readSession(r.Session)
	if err != nil {
		return err
	}
	file, _ := h.Config.Load() // a run that is there already must be followed, whatever the file says
	h.mu.Lock()
	env := r.place.env
	h.mu.Unlock()
	d := Delegation{
		RunInfo: r.RunInfo, Remote: *s.Remote, Requester: sessionkey.Key(s.SpawnedBy), Prompt: r.record.Prompt, Label: s.Label, Model: s.Model,
		Rights: s.rights(file), Home: s.BaseEnv.Get("HOME"), Started: r.startedOn,
	}
	d.Secrets = append(file.Secrets(file.For(r.Session.Agent(), nil), d.Home, env), r.record.sendersSecrets()...)
	r.secrets = mask.NewSet(d.Secrets)
	outcome, err := h.elsewhere.Delegate(ctx, d)
	there := outcome.Run
	if result.Warning = there.Warning; err != nil {
		return err
	}
	result.Reply, result.Usage = there.Reply, there.Usage
	r.unsaved = func(tx *store.Tx) error {
		err := changeSession(tx, r.Session, func(s *sessionRecord) { s.Usage = sum(s.Usage, r.record.usage()) })
		if strings.TrimSpace(there.Reply) == "" {
			return err
		}
		return errors.Join(err, appendMessages(tx, r.RunInfo, drover.Message{Role: drover.RoleAssistant, Text: there.Reply}))
	}
	switch outcome.Status {
	case drover.TaskSucceeded:
		return nil
	case drover.TaskLost:
		return lostError{errors.New(there.Error)}
	case drover.TaskCancelled, drover.TaskTimedOut:
		r.changeSaying(there.Reply, false) // its last words
		return Stop{Status: outcome.Status, Reason: there.Error}
	default:
		return errors.New(there.Error)
	}
}

func (r *run) startedOn(node, session string) {
	stored := &r.record
	if stored.Result.StartedAt != 0 {
		return
	}
	prompt := drover.Message{Role: drover.RoleUser, Text: r.secrets.Text(stored.Prompt)}
	stored.Result.StartedAt, stored.Phase, stored.Prompt = now(), inTurn, ""
	r.save(func(tx *store.Tx) error {
		task, err := ledger.Find(tx, r.ID)
		if task != nil && task.Node != node {
			task.Node = node
			_, err = r.host.Ledger.Advance(tx, task.Status, *task)
		}
		return errors.Join(err, appendMessages(tx, r.RunInfo, prompt), r.markRunning(tx, "Agent running on node "+node),
			changeSession(tx, r.Session, func(s *sessionRecord) { s.Remote.Node, s.Remote.Session = node, cmp.Or(s.Remote.Session, session) }))
	})
}

// isFirst reports whether the run has its turn, and so may be on another node though it has not heard so.
func (r *run) isFirst() bool {
	select {
	case <-r.place.mine:
		return true
	default:
		return false
	}
}

func (h *Host) cancelElsewhere(matches func(sessionkey.Key) bool) {
	if err := h.elsewhere.CancelCommands(context.Background(), func(owner string) bool { return matches(sessionkey.Key(owner)) }); err != nil {
		h.Log.Warn("cannot stop a session's command yet", "error", err)
	}
}
