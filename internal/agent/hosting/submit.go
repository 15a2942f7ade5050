package hosting

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/command/sandbox"
	"github.com/drover/drover/internal/command/shell"
	"github.com/drover/drover/internal/config"
	"github.com/drover/drover/internal/keeper/mask"
	"github.com/drover/drover/internal/ledger"
	"github.com/drover/drover/internal/ledger/store"
	"github.com/drover/drover/internal/sys/limits"
)

const (
	maxPromptBytes = 8 << 20
	// maxQueued bounds the runs of one session that have not ended, and maxLive those of all.
	maxQueued, maxLive = 1000, 20_000
)

// Origin is what a new session takes from its first caller.
type Origin struct {
	Dir    string
	Umask  int
	Limits *limits.Limits
	// Env is held in memory. Only its base and its zone are stored.
	Env shell.Env
	// Secrets are masked in its run. Only those that the prompt spells out are stored.
	Secrets []mask.Secret
	// Rights are also the most that a session may have, for this caller to send to it.
	Rights sandbox.Rights

	Label, Model string
	// Runtime is the default if it is empty.
	Runtime      string
	SystemPrompt string
	// Remote puts its agent on another node.
	Remote *Remote
}

// Request is a run to start.
type Request struct {
	RunInfo
	Prompt string
	// Typed says that the operator wrote the prompt.
	Typed  bool
	Origin Origin
	// Task has the Runtime, Label, Description, OwnerKey and RequesterSessionKey of the run's task,
	// and may have its SourceID and ParentTaskID. They have defaults.
	Task drover.Task

	notices []drover.Notice
}

// Submit stores a run, and makes its session if that is new. If the id is taken
// it starts nothing. Either way it returns the session of the run with that id.
func (h *Host) Submit(request Request) (session sessionkey.Key, err error) {
	err = h.Store.Write(func(tx *store.Tx) (err error) {
		session, err = h.SubmitIn(tx, request)
		return err
	})
	return session, err
}

// SubmitIn is Submit as a part of a larger transaction.
func (h *Host) SubmitIn(tx *store.Tx, request Request) (sessionkey.Key, error) {
	if earlier, err := findRecord(tx, request.ID); earlier != nil || err != nil {
		return cmp.Or(earlier, &record{}).Session, err
	}
	file, err := h.Config.Load()
	if err != nil {
		return "", wire.Refuse(wire.Invalid, "nothing runs until this is mended: %v", err)
	}
	if err := h.checkRequest(tx, file, request); err != nil {
		return "", err
	}
	r := record{RunInfo: request.RunInfo, Phase: due, Prompt: request.Prompt, Typed: request.Typed, Notices: request.notices}
	r.Secrets, r.callersSecrets = mask.Within(request.Origin.Secrets, request.Prompt), request.Origin.Secrets
	r.Result = drover.Run{ID: r.ID, SessionKey: string(r.Session)}
	root := sessionkey.Key("")
	if r.Child != nil {
		if r.Child, err = h.admitChild(tx, file, *r.Child); err != nil {
			return "", err
		}
		root = r.Child.Root
	}
	s, err := prepareSession(tx, file, r.RunInfo, request.Origin)
	if err != nil {
		return "", err
	}
	if s.Remote != nil {
		r.Node = s.Remote.Node
	}
	if _, err := tx.Exec(`INSERT INTO runs (id, session, root, body) VALUES (?, ?, ?, ?)`, r.ID, r.Session, root, store.Encoded(r)); err != nil {
		return "", err
	}
	if err := h.Ledger.Add(tx, queuedTask(r.RunInfo, request.Task, s.Kind)); err != nil {
		return "", err
	}
	tx.OnCommit(func() { h.enlist(r, request.Origin.Env) }) // so that a session's line has the order of its rows
	return r.Session, h.publish(tx, r.Result, drover.RunAccepted)
}

func (h *Host) checkRequest(tx *store.Tx, file *config.Config, request Request) error {
	h.mu.Lock()
	loaded, live, queued := h.loaded, len(h.runs), 0
	if s := h.sessions[request.Session]; s != nil {
		queued = s.inLine
	}
	h.mu.Unlock()
	other, err := ledger.Find(tx, request.ID)
	switch {
	case err != nil:
		return err
	case other != nil:
		return wire.Refuse(wire.Conflict, "%.80q is the id of another task", request.ID)
	case strings.TrimSpace(request.Prompt) == "":
		return wire.Refuse(wire.Invalid, "the message is empty")
	case len(request.Prompt)+len(request.SystemPrompt) > maxPromptBytes:
		return wire.Refuse(wire.Invalid, "the message is larger than %d MiB; put the data in a file", maxPromptBytes>>20)
	case file.LaneSize(request.Lane) == 0:
		return wire.Refuse(wire.Invalid, "lane must be main, subagent or cron, not %.40q", request.Lane)
	case !loaded:
		return wire.Refuse(wire.Limit, "the runs of the last daemon have not been read yet; try again")
	case queued >= maxQueued, live >= maxLive:
		return wire.Refuse(wire.Limit, "too many runs are queued: %d in this session and %d in all", queued, live)
	}
	return nil
}

func newSession(key sessionkey.Key, origin Origin) *sessionRecord {
	return &sessionRecord{
		Session: drover.Session{Key: string(key), Label: origin.Label, Model: origin.Model, Dir: origin.Dir, CreatedAt: now()},
		Limits:  origin.Limits,
		Umask:   origin.Umask, BaseEnv: origin.Env.BaseWithZone(), SystemPrompt: origin.SystemPrompt, Granted: origin.Rights, Remote: origin.Remote,
	}
}

func prepareSession(tx *store.Tx, file *config.Config, r RunInfo, origin Origin) (*sessionRecord, error) {
	s, err := findSession(tx, r.Session)
	if err != nil {
		return nil, err
	} else if s == nil {
		s = newSession(r.Session, origin)
	}
	if s.Runtime == "" && s.Remote == nil {
		s.Runtime = cmp.Or(origin.Runtime, file.For(r.Session.Agent(), nil).Hosting.Runtime)
		runtime, err := file.Runtime(s.Runtime)
		if err != nil {
			return nil, wire.Refuse(wire.Invalid, "%v", err)
		}
		s.Kind = runtime.Kind
	}
	if err := s.checkRights(file, origin.Rights); err != nil {
		return nil, err
	}
	if r.Child != nil {
		s.SpawnedBy = string(r.Child.Requester)
	}
	if s.ArchiveAt = 0; !r.IsWake {
		s.Wakes, s.Delivers = wakes{}, r.Deliver
	}
	return s, saveSession(tx, s)
}

func queuedTask(r RunInfo, given drover.Task, runtimeKind string) drover.Task {
	runtime, owner := cmp.Or(given.Runtime, ledger.RuntimeCLI), cmp.Or(sessionkey.Key(given.OwnerKey), r.Session)
	if r.Child != nil {
		runtime, owner = ledger.RuntimeSubagent, r.Child.Requester
	} else if given.Runtime == "" && runtimeKind == config.ACPKind {
		runtime = ledger.RuntimeACP
	}
	task := ledger.NewTask(runtime, ledger.KindAgent, r.ID, owner, now())
	task.ChildSessionKey, task.AgentID, task.Node = string(r.Session), r.Session.Agent(), r.Node
	task.Label, task.SourceID, task.ParentTaskID = given.Label, given.SourceID, given.ParentTaskID
	task.Description, task.RequesterSessionKey = cmp.Or(given.Description, "Agent turn"), cmp.Or(given.RequesterSessionKey, task.OwnerKey)
	if r.Child != nil {
		task.DeliveryStatus, task.NotifyPolicy = ledger.DeliveryPending, "done_only"
		if r.Child.ParentRun != "" {
			task.ParentTaskID = ledger.TaskID(r.Child.ParentRun)
		}
	}
	return task
}

// publish adds a run's event, which leaves out the reply.
func (h *Host) publish(tx *store.Tx, result drover.Run, status drover.RunStatus) error {
	result.Status, result.Reply = status, ""
	return h.Ledger.AppendEvent(tx, result.SessionKey, drover.Event{Type: drover.EventRun, Run: &result})
}

// Wait returns a run once it has ended, or as drover.RunUnfinished at the deadline.
func (h *Host) Wait(ctx context.Context, id string, deadline time.Time) (drover.Run, error) {
	if r := h.live(id); r != nil {
		select {
		case <-r.ended:
			return r.record.Result, nil // as it has just been stored
		case <-time.After(time.Until(deadline)):
		case <-ctx.Done():
			return drover.Run{}, context.Cause(ctx)
		}
	}
	stored, err := store.Read(h.Store, func(q store.Querier) (*record, error) { return findRecord(q, id) })
	if stored == nil {
		return drover.Run{}, cmp.Or[error](err, noRun(id))
	}
	result := stored.Result
	if result.EndedAt == 0 {
		result.Status, result.Reply = drover.RunUnfinished, ""
	}
	return result, nil
}

// Task returns the task of a run, by either's id, or nil.
func (h *Host) Task(id string) (*drover.Task, error) {
	task, err := store.Read(h.Store, func(q store.Querier) (*drover.Task, error) { return ledger.Find(q, id) })
	if task == nil || task.Kind != ledger.KindAgent {
		return nil, err
	}
	return task, nil
}

func noRun(id string) error { return wire.Refuse(wire.NotFound, "no run %.80q", id) }
