package hosting

import (
	"cmp"
	"context"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/config"
	"github.com/drover/drover/internal/sessionkey"
	"github.com/drover/drover/internal/store"
	"github.com/drover/drover/internal/wire"
)

const (
	defaultWait, maxWait = 30 * time.Second, 24 * time.Hour
	defaultPage, maxPage = 200, 1000
	maxName              = 256
	maxHistoryBytes      = 16 << 20
)

// Operations returns agent, agent.*, chat.* and sessions.*.
func (h *Host) Operations() []api.Operation {
	return []api.Operation{
		api.Unary(wire.SendMessage, "Queue a run of a hosted session.", h.send).StartingWork(),
		api.Unary(wire.WaitRun, "Wait for a run to end. It never stops the run.", h.wait),
		api.Stream(wire.WatchRun, "Stream a run from its beginning, as it happens.", h.watch),
		api.Unary(wire.AbortChat, "Stop a session's runs, and their sub-agents.", h.abort),
		api.Unary(wire.ChatHistory, "Get a session's last messages, oldest first.", h.History),
		api.Unary(wire.PatchSession, "Change a session, or make it.", h.patch),
		api.Unary(wire.ListSessions, "List hosted sessions, last active first.", h.List),
		api.Unary(wire.DeleteSession, "Stop a session's work, and delete its transcript.", h.delete),
	}
}

// Reach returns the session that a caller names, if it may act on it.
func Reach(call *api.Call, name string) (sessionkey.Key, error) {
	key := sessionkey.Parse(name, call.Session.Agent())
	if len(key) > 2*maxName {
		return "", wire.Refuse(wire.Invalid, "the session's key is longer than %d bytes", 2*maxName)
	} else if !call.Sees(string(key)) {
		return "", wire.Refuse(wire.Denied, "the session %.200q is not this caller's", key)
	}
	return key, nil
}

// OriginOf returns what a new session takes from a caller.
func OriginOf(call *api.Call) (Origin, error) {
	if info, err := os.Stat(call.Dir); err != nil || !info.IsDir() {
		return Origin{}, wire.Refuse(wire.Invalid, "the caller's folder %.300s does not exist", call.Dir)
	}
	return Origin{Dir: call.Dir, Umask: call.Umask, Env: call.Env, Rights: call.Bequest()}, nil
}

// Lifetime sets a run's timeout from an argument, in seconds, or else from the configuration.
func (r *RunInfo) Lifetime(argument string, seconds *float64, settings config.Hosting) error {
	if r.TimeoutMs, r.Timer = settings.RunTimeout.Milliseconds(), DefaultTimer; seconds == nil {
		return nil
	} else if *seconds < 0 {
		return wire.Refuse(wire.Invalid, "%s must be seconds, or 0 for no limit, not %v", argument, *seconds)
	}
	r.TimeoutMs, r.Timer = int64(math.Ceil(min(*seconds, math.MaxInt32)*1000)), "its "+argument+" argument"
	return nil
}

func (h *Host) send(_ context.Context, call *api.Call, in wire.Agent) (none drover.Run, err error) {
	if in.SessionKey == "" && call.Named {
		in.SessionKey = string(call.Session)
	}
	key, err := Reach(call, in.SessionKey)
	origin, originErr := OriginOf(call)
	settings := call.Config.For(key.Agent(), nil).Hosting
	info := RunInfo{ID: in.IdempotencyKey, Session: key, Lane: cmp.Or(in.Lane, config.MainLane), SystemPrompt: in.ExtraSystemPrompt, Deliver: in.Deliver}
	switch err := cmp.Or(err, originErr, info.Lifetime("timeout", in.Timeout, settings)); {
	case err != nil:
		return none, err
	case strings.TrimSpace(in.IdempotencyKey) == "":
		return none, wire.Refuse(wire.Invalid, "idempotencyKey is empty")
	case len(in.IdempotencyKey) > maxName || len(in.Label) > maxName:
		return none, wire.Refuse(wire.Invalid, "idempotencyKey and label may each have %d bytes", maxName)
	case strings.HasPrefix(in.IdempotencyKey, "exec:"):
		return none, wire.Refuse(wire.Invalid, "an idempotencyKey may not start with exec:, as the run ids of commands do")
	case in.Deliver && call.Config.Webhook().URL == "":
		return none, wire.Refuse(wire.Invalid, "deliver needs announce.webhook in config.json5")
	case !h.MaySpawn(call.Session, call.Settings.Hosting):
		return none, wire.Refuse(wire.Denied, "a sub-agent at this depth may not start runs")
	}
	task := drover.Task{Label: strings.TrimSpace(in.Label)}
	if !call.Operator {
		task.RequesterSessionKey = string(call.Session)
	}
	key, err = h.Submit(Request{RunInfo: info, Prompt: in.Message, Typed: call.Operator, Origin: origin, Task: task})
	if err == nil && !call.Sees(string(key)) {
		err = wire.Refuse(wire.Conflict, "%.80q is the id of another task", info.ID)
	}
	return drover.Run{ID: info.ID, Status: drover.RunAccepted, SessionKey: string(key)}, err
}

// visibleRun returns a run as it is now, if the caller may see it.
func (h *Host) visibleRun(ctx context.Context, call *api.Call, id string) (drover.Run, error) {
	result, err := h.Wait(ctx, id, time.Time{})
	if err == nil && !call.Sees(result.SessionKey) {
		return drover.Run{}, noRun(id)
	}
	return result, err
}

func (h *Host) wait(ctx context.Context, call *api.Call, in wire.RunWait) (drover.Run, error) {
	if result, err := h.visibleRun(ctx, call, in.RunID); err != nil || result.EndedAt != 0 {
		return result, err
	}
	timeoutMs := min(max(*cmp.Or(in.TimeoutMs, new(defaultWait.Milliseconds())), 0), maxWait.Milliseconds())
	if !call.Named { // one that names its session is a client outside it, whose wait holds up no turn
		defer h.Rest(call.Session)(ctx)
	}
	return h.Wait(ctx, in.RunID, call.Began.Add(time.Duration(timeoutMs)*time.Millisecond))
}

type runLine = wire.RunLine[drover.Message, drover.Run]

func (h *Host) watch(ctx context.Context, call *api.Call, in wire.RunWatch, send func(runLine) error) error {
	if _, err := h.visibleRun(ctx, call, in.RunID); err != nil {
		return err
	}
	const unread = -1
	for read, sent := unread, 0; ; {
		r := h.live(in.RunID)
		if r == nil {
			err := h.sendMessages(&in, send)
			result, waitErr := h.Wait(ctx, in.RunID, time.Time{})
			if err := cmp.Or(err, waitErr); err != nil {
				return err
			}
			return send(runLine{Run: &result})
		}
		progress := r.progress.Next()
		var err error
		switch saying, said := r.speech(); {
		case said != read:
			// The text may be that of a message which is stored by now, so it waits for the next look.
			read, sent, progress = said, 0, nil
			err = h.sendMessages(&in, send)
		case len(saying) > sent:
			err, sent = send(runLine{Delta: saying[sent:], At: sent}), len(saying)
		}
		if err != nil {
			return err
		} else if progress == nil {
			continue
		}
		select {
		case <-progress:
		case <-r.ended:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (h *Host) sendMessages(in *wire.RunWatch, send func(runLine) error) error {
	const batch = 32
	for {
		messages, err := h.readMessages(`run_id = ? AND id > ? ORDER BY id LIMIT ?`, in.RunID, in.After, batch)
		for _, message := range messages {
			if err == nil {
				in.After, err = message.ID, send(runLine{Message: &message})
			}
		}
		if err != nil || len(messages) < batch {
			return err
		}
	}
}

func (h *Host) abort(ctx context.Context, call *api.Call, in wire.Abort) (wire.Aborted, error) {
	key, err := Reach(call, in.SessionKey)
	if err != nil {
		return wire.Aborted{}, err
	}
	ids, err := h.Stop(ctx, Cancelled, func(r RunInfo) bool { return of(key)(r) && (in.RunID == "" || r.ID == in.RunID) })
	if err != nil {
		return wire.Aborted{}, wire.Refuse(wire.Conflict, "cannot abort: %v", err)
	}
	if in.RunID == "" && len(ids) > 0 { // the children that it has stopped must not wake it
		err = h.Store.Write(func(tx *store.Tx) error {
			return changeSession(tx, key, func(s *sessionRecord) { s.Wakes.After = now() })
		})
	}
	return wire.Aborted{OK: true, Aborted: len(ids) > 0, RunIDs: append([]string{}, ids...)}, err
}

// History is chat.history.
func (h *Host) History(_ context.Context, call *api.Call, in wire.History) (wire.Transcript[drover.Message], error) {
	key, err := Reach(call, in.SessionKey)
	if err != nil {
		return wire.Transcript[drover.Message]{}, err
	}
	messages, err := h.readMessages(`id IN (
		SELECT id FROM (SELECT id, sum(octet_length(body)) OVER (ORDER BY id DESC) AS size FROM messages WHERE session = ? ORDER BY id DESC LIMIT ?)
		WHERE size <= ?) ORDER BY id`, key, page(in.Limit), maxHistoryBytes)
	return wire.Transcript[drover.Message]{SessionKey: string(key), Messages: messages}, err
}

func page(limit int) int { return min(cmp.Or(max(limit, 0), defaultPage), maxPage) }

func (h *Host) patch(_ context.Context, call *api.Call, in wire.SessionPatch) (patched drover.Session, err error) {
	key, err := Reach(call, in.Key)
	origin, originErr := OriginOf(call)
	if err := cmp.Or(err, originErr, checkPatch(call, key, in)); err != nil {
		return patched, err
	}
	err = h.Store.Write(func(tx *store.Tx) error {
		s, err := findSession(tx, key)
		if err != nil {
			return err
		} else if s == nil {
			s = newSession(key, origin)
		}
		if s.Label, s.Model = cmp.Or(strings.TrimSpace(in.Label), s.Label), cmp.Or(in.Model, s.Model); s.Model == defaultModel {
			s.Model = ""
		}
		if in.SpawnedBy != "" {
			if err := setRequester(tx, call, s, in.SpawnedBy); err != nil {
				return err
			}
		}
		err = saveSession(tx, s)
		patched = s.Session
		return err
	})
	patched.Busy = h.isBusy(key)
	return patched, err
}

const defaultModel = "default"

func checkPatch(call *api.Call, key sessionkey.Key, in wire.SessionPatch) error {
	switch {
	case len(in.Label) > maxName:
		return wire.Refuse(wire.Invalid, "label is longer than %d bytes", maxName)
	case in.Model == "" || in.Model == defaultModel:
		return nil
	case call.ConfigErr != nil:
		return wire.Refuse(wire.Invalid, "%v", call.ConfigErr)
	}
	if err := call.Config.For(key.Agent(), nil).Hosting.CheckModel(in.Model); err != nil {
		return wire.Refuse(wire.Invalid, "%v", err)
	}
	return nil
}

// setRequester is allowed once, since a sub-agent's depth and its requester's rights over it follow from it.
func setRequester(tx *store.Tx, call *api.Call, s *sessionRecord, name string) error {
	requester, err := Reach(call, name)
	if err != nil {
		return err
	}
	line, err := lineage(tx, requester)
	switch {
	case err != nil:
		return err
	case s.SpawnedBy != "" && s.SpawnedBy != string(requester):
		return wire.Refuse(wire.Conflict, "spawnedBy is %s, and cannot be changed", s.SpawnedBy)
	case slices.Contains(line, sessionkey.Key(s.Key)):
		return wire.Refuse(wire.Invalid, "spawnedBy would make the session its own ancestor")
	}
	s.SpawnedBy = string(requester)
	return nil
}

func (h *Host) isBusy(key sessionkey.Key) bool {
	return len(h.matching(func(r RunInfo) bool { return r.Session == key })) > 0
}

// List is sessions.list.
func (h *Host) List(_ context.Context, call *api.Call, in wire.SessionFilter) (wire.Sessions[drover.Session], error) {
	conditions, values := []string{"true"}, []any{}
	where := func(applies bool, condition string, value any) {
		if applies {
			conditions, values = append(conditions, condition), append(values, value)
		}
	}
	const longest = 100 * 365 * 24 * 60
	where(!call.Operator, "agent = ?", call.Session.Agent())
	where(in.AgentID != "", "agent = ?", sessionkey.Agent(in.AgentID))
	where(in.SpawnedBy != "", "spawned_by = ?", sessionkey.Parse(in.SpawnedBy, call.Session.Agent()))
	where(in.Label != "", "body ->> 'label' = ?", strings.TrimSpace(in.Label))
	where(in.ActiveMinutes > 0, "updated_at > ?", time.Now().Add(-time.Duration(min(in.ActiveMinutes, longest))*time.Minute).UnixMilli())
	where(!in.IncludeArchived, "(archive_at IS NULL OR archive_at > ?)", now())
	sessions, err := store.Read(h.Store, func(q store.Querier) ([]drover.Session, error) {
		return store.Bodies[drover.Session](q, `SELECT body FROM sessions WHERE `+strings.Join(conditions, " AND ")+` ORDER BY updated_at DESC LIMIT ?`, append(values, maxPage)...)
	})
	sessions = slices.DeleteFunc(sessions, func(s drover.Session) bool { return !call.Sees(s.Key) })
	sessions = sessions[:min(len(sessions), page(in.Limit))]
	for i := range sessions {
		sessions[i].Busy = h.isBusy(sessionkey.Key(sessions[i].Key))
	}
	return wire.Sessions[drover.Session]{Count: len(sessions), Sessions: sessions}, err
}

func (h *Host) delete(ctx context.Context, call *api.Call, in wire.SessionKey) (wire.Deleted, error) {
	if strings.TrimSpace(in.Key) == "" { // it would be taken for main
		return wire.Deleted{}, wire.Refuse(wire.Invalid, "key is empty")
	}
	key, err := Reach(call, in.Key)
	if err != nil {
		return wire.Deleted{}, err
	}
	existed, err := h.Delete(ctx, key)
	return wire.Deleted{OK: true, Key: string(key), Deleted: existed}, err
}
