package hosting

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/drover/drover/internal/agent"
	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/command/shell"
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
	env       shell.Env     // its first caller's; nil if a restart has lost that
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
	h.freed.Broadcast()
	h.trim()
}

// queueUp has f run when it is its turn in a session.
func (h *Host) queueUp(key sessionkey.Key, f func(*session)) {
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
	h.mu.Lock()
	if s.env == nil { // or its next turn would replace the process with one that may lack its key
		s.env = from.Process.InheritedEnv()
	}
	h.mu.Unlock()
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

func (h *Host) activeRun(key sessionkey.Key) *run {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s := h.sessions[key]; s != nil {
		return s.active
	}
	return nil
}
