package hosting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/agent"
	"github.com/drover/drover/internal/approvals"
	"github.com/drover/drover/internal/config"
	"github.com/drover/drover/internal/crashpoint"
	"github.com/drover/drover/internal/mask"
	"github.com/drover/drover/internal/sessionkey"
	"github.com/drover/drover/internal/shell"
	"github.com/drover/drover/internal/wire"
)

const (
	// maxWarm bounds the idle agents that keep their process, over 100 MB each.
	maxWarm = 8
	// maxRemembered bounds the idle sessions whose callers' environments are held.
	maxRemembered = 1024
)

// session is what is held of a session in memory.
type session struct {
	host *Host
	key  sessionkey.Key
	// conversation is nil while there is no process. It belongs to whoever's turn it is.
	conversation agent.Conversation

	// Host.mu guards the rest.
	env       shell.Env     // its first caller's in this daemon's life; nil if there was none
	last      chan struct{} // closed when the last in its line is through
	inLine    int
	active    *run
	warm      bool
	idleSince time.Time
}

// place is a place in a session's line.
type place struct {
	*session
	// mine is closed when all before it have left.
	mine <-chan struct{}
	left chan struct{}
}

// join takes the last place in a session's line. The caller holds mu.
func (h *Host) join(key sessionkey.Key) place {
	s := h.sessions[key]
	if s == nil {
		s = &session{host: h, key: key, last: make(chan struct{})}
		close(s.last)
		h.sessions[key] = s
	}
	p := place{session: s, mine: s.last, left: make(chan struct{})}
	s.last, s.inLine = p.left, s.inLine+1
	return p
}

// leave passes the turn on, once it has come.
func (p place) leave() {
	<-p.mine
	h := p.host
	h.mu.Lock()
	defer h.mu.Unlock()
	p.inLine, p.warm, p.idleSince = p.inLine-1, p.conversation != nil, time.Now()
	close(p.left)
	h.freed.Flash()
	h.trim()
}

// inTurn has f run when it is its turn in a session.
func (h *Host) inTurn(key sessionkey.Key, f func(*session)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.join(key).do(f)
}

func (p place) do(f func(*session)) {
	go func() {
		defer p.leave()
		<-p.mine
		f(p.session)
	}()
}

// trim cools and then forgets the sessions that have been idle longest. The caller holds mu.
func (h *Host) trim() {
	idle := slices.DeleteFunc(slices.Collect(maps.Values(h.sessions)), func(s *session) bool { return s.inLine > 0 })
	slices.SortFunc(idle, func(a, b *session) int { return b.idleSince.Compare(a.idleSince) })
	warm := 0
	for i, s := range idle {
		if !s.warm && i >= maxRemembered {
			delete(h.sessions, s.key)
		} else if s.warm {
			if warm++; warm > maxWarm {
				h.join(s.key).do((*session).cool)
			}
		}
	}
}

// cool stops the session's process. Its next turn resumes the conversation.
func (s *session) cool() {
	if s.conversation == nil {
		return
	}
	if err := s.conversation.Close(); err != nil {
		s.host.Log.Warn("cannot stop an agent", "session", s.key, "error", err)
	}
	s.conversation = nil
}

// open gives the session its conversation, and returns the turn that the last daemon left active, if any.
func (h *Host) open(ctx context.Context, s *session) (active agent.Turn, err error) {
	if s.conversation != nil {
		return nil, nil
	}
	stored, err := h.readSession(s.key)
	if err != nil {
		return nil, err
	}
	from, err := h.readCheckpoint(s.key)
	if err != nil {
		return nil, err
	}
	runtime := h.Runtimes[stored.Kind]
	if runtime == nil {
		err = fmt.Errorf("this drover has no runtime of the kind %q", stored.Kind)
	} else {
		s.conversation, active, err = runtime(ctx, s, from)
	}
	if err != nil && from.Process != nil {
		_, _ = from.Process.Stop(context.Background()) // the first error is the cause
	}
	return active, err
}

// openIdle opens the conversation between runs. A turn that is still active belongs to no run, and is ended.
func (s *session) openIdle() error {
	stale, cancel := context.WithCancel(context.Background())
	cancel()
	leftover, err := s.host.open(stale, s)
	if leftover != nil {
		leftover.Steps()(func(agent.Step) bool { return true })
	}
	return err
}

// settings returns the configuration as it is now. With an error nothing may start.
func (s *session) settings() (*config.Config, config.Settings, error) {
	file, err := s.host.Config.Load()
	return file, file.For(s.key.Agent(), nil), err
}

// setup works out how to run a turn. lostEnv says that only the stored base of the caller's environment is left.
func (s *session) setup(r RunInfo) (setup agent.Setup, lostEnv bool, err error) {
	stored, err := s.host.readSession(s.key)
	file, settings, configErr := s.settings()
	if err := cmp.Or(err, configErr); err != nil {
		return setup, false, err
	}
	s.host.mu.Lock()
	env := slices.Clone(s.env)
	s.host.mu.Unlock()
	if lostEnv = env == nil; lostEnv {
		env = stored.BaseEnv
	}
	runtime, err := file.Runtime(stored.Runtime)
	if err != nil {
		return setup, false, err
	} else if runtime.Kind != stored.Kind {
		return setup, false, fmt.Errorf("the runtime %q is no longer of the kind %q, with which this session began", stored.Runtime, stored.Kind)
	}
	if err := stored.checkRights(file, stored.Granted); err != nil {
		return setup, false, err
	}
	if info, err := os.Stat(stored.Dir); err != nil || !info.IsDir() {
		return setup, false, fmt.Errorf("the session's folder %s is gone", stored.Dir)
	}
	env.Set("PWD", stored.Dir)
	for _, name := range slices.Sorted(maps.Keys(runtime.Env)) {
		env.Set(name, runtime.Env[name])
	}
	for _, path := range []*string{&runtime.APIKeyFile, &runtime.OAuthTokenFile} {
		*path = s.host.Config.Resolve(*path, env.Get("HOME"))
	}
	if strings.ContainsRune(runtime.Command, filepath.Separator) {
		runtime.Command = s.host.Config.Resolve(runtime.Command, env.Get("HOME"))
	}
	if runtime.Command, err = env.LookPath(runtime.Command); err != nil {
		return setup, false, fmt.Errorf("cannot start the runtime %q: %w; install it, or set runtimes.%[1]s.command", stored.Runtime, err)
	}
	return agent.Setup{
		Runtime: runtime, Dir: stored.Dir, Env: env, Model: cmp.Or(stored.Model, settings.Hosting.Model), Tools: s.host.Tools(),
		SystemPrompt: strings.TrimSpace(stored.SystemPrompt + "\n\n" + r.SystemPrompt), Confined: stored.rights(file).Confined, Brief: s.key.IsDelegate(),
	}, lostEnv, nil
}

// Launch implements agent.Host.
func (s *session) Launch(ctx context.Context, program agent.Program) (*agent.Process, error) {
	stored, err := s.host.readSession(s.key)
	if err != nil {
		return nil, err
	}
	file, settings, _ := s.settings() // a broken file has failed the turn before this
	program.Mask = file.Secrets(settings, stored.BaseEnv.Get("HOME"), program.Env)
	return agent.Launch(ctx, s.host.Jobs, stored.Key, stored.Umask, stored.Granted, program)
}

// Permit implements agent.Host.
func (s *session) Permit(ctx context.Context, call agent.ToolCall) error {
	crashpoint.Reach(PermitAsked)
	native := approvals.NativeCall{ToolCall: call, Session: s.key, Settings: func() (config.Settings, error) { return s.settingsFor(call) }}
	if settings, err := native.Settings(); !settings.Policy.IsOn() {
		return err
	}
	stored, err := s.host.readSession(s.key)
	if err != nil {
		return err
	}
	native.Dir, native.Workspace, native.Env = stored.Dir, cmp.Or(stored.Granted.Workspace, stored.Dir), slices.Clone(stored.BaseEnv)
	file, settings, _ := s.settings()          // native.Settings reports an error
	runtime, _ := file.Runtime(stored.Runtime) // one that is gone adds nothing
	for name, value := range runtime.Env {
		native.Env.Set(name, value)
	}
	if r := s.host.activeRun(s.key); r != nil {
		native.RunID = r.ID
	}
	s.host.mu.Lock()
	env := slices.Concat(s.env, native.Env)
	s.host.mu.Unlock()
	native.Secrets = mask.NewSet(file.Secrets(settings, env.Get("HOME"), env))
	return s.host.Approvals.Permit(ctx, native)
}

// settingsFor also says if a call's tool is turned off.
func (s *session) settingsFor(call agent.ToolCall) (config.Settings, error) {
	file, settings, err := s.settings()
	if err != nil {
		return settings, fmt.Errorf("%w; nothing runs until that is mended", err)
	}
	if err := s.permitConfined(file, call); err != nil {
		return settings, err
	}
	if setting := cmp.Or(settings.DeniedNative(call.Class), settings.DeniedByName(call.Name)); setting != "" {
		return settings, fmt.Errorf("%s is turned off by %s in drover's config.json5", call.Name, setting)
	}
	return settings, nil
}

// DeniedBy implements agent.Host.
func (s *session) DeniedBy(class string) string {
	_, settings, _ := s.settings() // with an error nothing starts, and Permit refuses
	return settings.DeniedNative(class)
}

// Ask implements agent.Host.
func (s *session) Ask(ctx context.Context, callID string, questions []drover.Question) (map[string]string, error) {
	_, settings, _ := s.settings() // a question can do no harm
	request := drover.Approval{Kind: approvals.KindQuestion, SessionKey: string(s.key), Questions: questions}
	if r := s.host.activeRun(s.key); r != nil {
		request.RunID = r.ID
	}
	request.ID = approvals.ID(string(s.key) + "/" + request.RunID + "/" + callID) // a later run may use a call's id again
	for {
		decided, err := s.host.Approvals.Ask(ctx, request, settings.Hosting.ApprovalTimeout)
		if _, refused := errors.AsType[*wire.Refusal](err); err == nil || refused || ctx.Err() != nil {
			return decided.Answers, err
		}
		time.Sleep(retryPause) // the question waits for the disk
	}
}

func (h *Host) activeRun(key sessionkey.Key) *run {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s := h.sessions[key]; s != nil {
		return s.active
	}
	return nil
}
