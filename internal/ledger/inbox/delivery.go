package inbox

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/ledger/store"
)

const (
	// One result carries at most this many notices, and this many characters of them.
	maxRiding, maxRidingChars = 20, 15_000
	// leastRidingChars is enough for a notice to say what has ended.
	leastRidingChars = 600
	// retryPause is the time between attempts to store what the disk refused.
	retryPause = time.Second
)

// Hold keeps notices, written yet or not, off every result until release is first called.
func (in *Inbox) Hold(ids ...string) (release func()) {
	if len(ids) == 0 {
		return func() {}
	}
	in.update(func() {
		for _, id := range ids {
			in.held[id]++
		}
	})
	return sync.OnceFunc(func() {
		in.reading.Lock()
		defer in.reading.Unlock()
		in.update(func() {
			for _, id := range ids {
				if in.held[id]--; in.held[id] == 0 {
					delete(in.held, id)
				}
			}
		})
	})
}

// IsHeld reports whether a notice is kept off results.
func (in *Inbox) IsHeld(id string) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.held[id] > 0
}

// Acknowledge removes notices. If the disk refuses, they are hidden until it relents.
func (in *Inbox) Acknowledge(notices ...drover.Notice) {
	if len(notices) == 0 {
		return
	}
	for _, notice := range notices {
		for _, acknowledged := range in.onAck {
			acknowledged(notice)
		}
	}
	in.update(func() {
		for _, notice := range notices {
			in.unsaved[notice.ID] = true
		}
	})
	if err := in.save(); err != nil {
		in.log.Warn("cannot store an acknowledgement yet", "error", err)
		in.saveLater()
	}
}

func (in *Inbox) save() error {
	in.mu.Lock()
	ids := slices.Collect(maps.Keys(in.unsaved))
	in.mu.Unlock()
	err := in.store.Write(func(tx *store.Tx) error {
		for _, id := range ids {
			if err := in.Withdraw(tx, id); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		in.reading.Lock()
		defer in.reading.Unlock()
		in.update(func() {
			maps.DeleteFunc(in.unsaved, func(id string, _ bool) bool { return slices.Contains(ids, id) })
		})
	}
	return err
}

func (in *Inbox) saveLater() {
	if in.retrying.CompareAndSwap(false, true) {
		time.AfterFunc(retryPause, func() {
			if in.retrying.Store(false); in.save() != nil {
				in.saveLater()
			}
		})
	}
}

// AttachNotices adds a session's notices to a tool's answer. They are acknowledged once that reply has arrived.
func (in *Inbox) AttachNotices(ctx context.Context, call *api.Call, answer *api.Answer) {
	if call.Notices == wire.NoticesNone {
		return
	}
	chars := maxRidingChars
	if call.Client == wire.Codex {
		chars = api.CodexResultChars - utf8.RuneCountInString(answer.Text)
	}
	notices, release, err := in.Take(ctx, string(call.Session), chars, ForCaller(call))
	if err != nil || len(notices) == 0 {
		return // the notices stay, and whoever asks for them is told what is wrong
	}
	for _, notice := range notices {
		answer.Note(noticePrefix + notice.Text)
	}
	answer.Extras.Notices = notices
	call.AfterReceipt(func(delivered bool) {
		if delivered && call.Notices != wire.NoticesKeep {
			in.Acknowledge(notices...)
		}
		release()
	})
}

const noticePrefix = "\n[Notice] "

// Filter picks the notices that Take may have.
type Filter func(Starter, drover.Notice) bool

// ForCaller lets Take have the notices of a call's client, and of those that are gone. One of the client's own
// sub-agents gets only those of its own work, since the main conversation never sees its results.
func ForCaller(call *api.Call) Filter {
	return func(s Starter, _ drover.Notice) bool {
		if call.Subagent != "" {
			return s.Subagent == call.Subagent
		}
		return s.PID == 0 || s.ID == call.Process || !s.Alive()
	}
}

// ForAnyone lets Take have every notice.
func ForAnyone(Starter, drover.Notice) bool { return true }

// Take holds and returns the oldest notices of a session that fit in chars, of
// those that pass mine. The first is cut if it is too long alone.
func (in *Inbox) Take(ctx context.Context, session string, chars int, mine Filter) (taken []drover.Notice, release func(), err error) {
	in.ledger.CatchUp(ctx, session)
	if !in.MayHave(session) || chars < leastRidingChars {
		return nil, func() {}, nil
	}
	in.reading.Lock()
	defer in.reading.Unlock()
	waiting, err := in.read(session)
	var ids []string
	for _, notice := range waiting {
		if in.IsHeld(notice.ID) || !mine(Starter{ID: notice.client, Subagent: notice.Subagent}, notice.Notice) {
			continue
		}
		room := chars - len(noticePrefix) - 1
		length := utf8.RuneCountInString(notice.Text)
		if len(taken) == maxRiding || length > room && len(taken) > 0 {
			break
		}
		if length > room {
			const mark = "… [cut]"
			notice.Text = string([]rune(notice.Text)[:room-len(mark)]) + mark
		}
		taken, ids, chars = append(taken, notice.Notice), append(ids, notice.ID), room-length
	}
	return taken, in.Hold(ids...), err
}
