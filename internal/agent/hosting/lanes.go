package hosting

import (
	"context"
	"slices"
	"sync"

	"github.com/drover/drover/internal/api/sessionkey"
)

// lanes bound the turns that run at once. Each lane has a number of slots, which are granted in order of request.
type lanes struct {
	size func(lane string) int

	mu    sync.Mutex
	slots map[string][]*slot // by lane: those granted or requested, oldest first
}

// slot is one turn's request for room in a lane. lanes.mu guards it.
type slot struct {
	lane      string
	isGranted bool
	granted   chan struct{} // closed when the slot is granted or released
	yields    int           // counts the turn's calls that have yielded the slot
}

// request asks for a slot. A turn that is already running is granted one even if the lane is full.
func (l *lanes) request(lane string, isRunning bool) *slot {
	s := &slot{lane: lane, granted: make(chan struct{})}
	l.change(lane, func() {
		l.slots[lane] = append(l.slots[lane], s)
		if isRunning {
			s.grant()
		}
	})
	return s
}

func (s *slot) grant() {
	if !s.isGranted {
		s.isGranted = true
		close(s.granted)
	}
}

func (l *lanes) release(s *slot) {
	l.change(s.lane, func() {
		l.slots[s.lane] = slices.DeleteFunc(l.slots[s.lane], func(other *slot) bool { return other == s })
		s.grant() // a call of the turn may still be waiting to get the slot back
	})
}

// await returns once the slot is granted, or ctx has ended.
func (l *lanes) await(ctx context.Context, s *slot) {
	l.mu.Lock()
	granted := s.granted
	l.mu.Unlock()
	select {
	case <-granted:
	case <-ctx.Done():
	}
}

// change applies f, and then grants as many slots as the lane has room for.
func (l *lanes) change(lane string, f func()) {
	free := l.size(lane)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.slots == nil {
		l.slots = map[string][]*slot{}
	}
	f()
	for _, s := range l.slots[lane] {
		if s.isGranted {
			free--
		}
	}
	for _, s := range l.slots[lane] {
		if free > 0 && !s.isGranted && s.yields == 0 {
			s.grant()
			free--
		}
	}
}

// YieldSlot frees the slot of a session's turn, if it has one, while a call of that turn waits
// for other agents, which may need that very slot. resume waits until the turn has a slot again.
func (h *Host) YieldSlot(key sessionkey.Key) (resume func(context.Context)) {
	var s *slot
	if r := h.activeRun(key); r != nil {
		s = r.slot.Load()
	}
	if s == nil {
		return func(context.Context) {}
	}
	l := &h.lanes
	l.change(s.lane, func() {
		s.yields++
		if s.isGranted && slices.Contains(l.slots[s.lane], s) {
			s.isGranted = false
			s.granted = make(chan struct{})
		}
	})
	return func(ctx context.Context) {
		isLast := false
		l.change(s.lane, func() {
			s.yields--
			isLast = s.yields == 0
		})
		if isLast {
			l.await(ctx, s)
		}
	}
}
