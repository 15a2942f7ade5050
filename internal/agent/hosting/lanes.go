package hosting

import (
	"context"
	"slices"
	"sync"

	"github.com/drover/drover/internal/api/sessionkey"
)

// lanes bound the turns that run at once, first come first served.
type lanes struct {
	size func(lane string) int

	mu    sync.Mutex
	seats map[string][]*seat // those of the turns that run or want to, oldest first
}

// seat is one turn's claim on a lane. lanes.mu guards it.
type seat struct {
	lane    string
	taken   bool
	resting int           // the turn's calls that wait for other agents
	granted chan struct{} // closed when it is taken, or given up
}

// claim joins a lane. A turn that is already running takes its seat whether or not there is room.
func (l *lanes) claim(lane string, running bool) *seat {
	s := &seat{lane: lane, granted: make(chan struct{})}
	l.change(lane, func() {
		if l.seats[lane] = append(l.seats[lane], s); running {
			s.grant()
		}
	})
	return s
}

func (s *seat) grant() {
	if !s.taken {
		s.taken = true
		close(s.granted)
	}
}

func (l *lanes) leave(s *seat) {
	l.change(s.lane, func() {
		l.seats[s.lane] = slices.DeleteFunc(l.seats[s.lane], func(other *seat) bool { return other == s })
		s.grant()
	})
}

func (l *lanes) await(ctx context.Context, s *seat) error {
	l.mu.Lock()
	granted := s.granted
	l.mu.Unlock()
	select {
	case <-granted:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// change applies f, and then hands out the seats that are free.
func (l *lanes) change(lane string, f func()) {
	free := l.size(lane)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.seats == nil {
		l.seats = map[string][]*seat{}
	}
	f()
	for _, s := range l.seats[lane] {
		if s.taken {
			free--
		}
	}
	for _, s := range l.seats[lane] {
		if free > 0 && !s.taken && s.resting == 0 {
			s.grant()
			free--
		}
	}
}

// Rest frees the seat of a session's turn, if it has one, while a call of its
// waits for other agents: they may need that very seat. resume waits for a seat again.
func (h *Host) Rest(key sessionkey.Key) (resume func(context.Context)) {
	var s *seat
	if r := h.activeRun(key); r != nil {
		s = r.seat.Load()
	}
	if s == nil {
		return func(context.Context) {}
	}
	l := &h.lanes
	l.change(s.lane, func() {
		if s.resting++; s.taken && slices.Contains(l.seats[s.lane], s) {
			s.taken, s.granted = false, make(chan struct{})
		}
	})
	return func(ctx context.Context) {
		othersRest := false
		l.change(s.lane, func() {
			s.resting--
			othersRest = s.resting > 0
		})
		if !othersRest {
			_ = l.await(ctx, s) // a call that is cancelled has nothing to go on with
		}
	}
}
