package hosting

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/config"
	"github.com/drover/drover/internal/ledger"
	"github.com/drover/drover/internal/ledger/store"
)

const (
	// mergeWindow lets a burst of notices make one wake.
	mergeWindow = 250 * time.Millisecond
	// maxChain is how many wakes in a row may each be caused by work that the one before started.
	maxChain = 10
	// wakeChars is how much of its notices one wake carries: more than the longest reply that can be announced.
	wakeChars = 210_000
)

// wakes is what bounds a session's wakes. A run that is no wake resets it.
type wakes struct {
	Chain  int            `json:"chain,omitempty"`
	LastAt drover.Instant `json:"lastAt,omitempty"`
	// After is when a run was stopped or a wake failed. Only a later notice wakes the session.
	After drover.Instant `json:"after,omitempty"`
}

// errMerging says that a session's first notice is so new that more of its burst may follow.
var errMerging = errors.New("the wake waits for more notices")

// wakeSessions starts a turn of each idle session that has notices.
func (h *Host) wakeSessions(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(mergeWindow) {
		posted, freed := h.Ledger.Changed(), h.freed.Wait()
		var again <-chan time.Time
		if err := h.wakeAll(ctx); errors.Is(err, errMerging) {
			continue
		} else if err != nil {
			again = time.After(retryPause)
		}
		select {
		case <-posted:
		case <-freed:
		case <-again:
		case <-ctx.Done():
		}
	}
}

func (h *Host) wakeAll(ctx context.Context) error {
	if !h.Ledger.MayHave("") {
		return nil
	}
	waiting, err := store.Read(h.Store, func(q store.Querier) ([]sessionRecord, error) {
		return store.Bodies[sessionRecord](q, `SELECT body FROM sessions WHERE key IN (SELECT session FROM notices)`)
	})
	for _, s := range waiting {
		// A sub-agent is woken within its run, and one that has never had a turn has no runtime.
		if key := sessionkey.Key(s.Key); !key.IsDelegate() && s.Runtime != "" && h.isIdle(key) {
			err = errors.Join(err, h.wake(ctx, s))
		}
	}
	return err
}

func (h *Host) isIdle(key sessionkey.Key) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return !h.closed && (h.sessions[key] == nil || h.sessions[key].inLine == 0)
}

func (h *Host) wake(ctx context.Context, s sessionRecord) error {
	key := sessionkey.Key(s.Key)
	notices, err := h.Ledger.Peek(s.Key)
	first := slices.IndexFunc(notices, func(n drover.Notice) bool {
		return n.CreatedAt > s.Wakes.After && (s.Wakes.Chain < maxChain || n.Kind == ledger.NoticeCron)
	})
	if first < 0 {
		return err
	} else if time.Since(notices[first].CreatedAt.Time()).Abs() < mergeWindow {
		return errMerging
	}
	done, err := h.Gate.Admit()
	if err != nil {
		return err
	}
	defer done()
	notices, taken, err := h.Ledger.Take(ctx, s.Key, wakeChars, ledger.ForAnyone)
	release := taken.Release
	defer release() // by then the run holds them itself
	if len(notices) == 0 {
		return err
	}
	file, _ := h.Config.Load() // SubmitIn refuses if it is broken
	return h.Store.Write(func(tx *store.Tx) error {
		if still, err := findSession(tx, key); still == nil || !h.isIdle(key) {
			return err
		}
		_, err := h.SubmitIn(tx, Request{
			RunInfo: RunInfo{
				ID: uuid.NewString(), Session: key, Lane: config.MainLane, IsWake: true, Deliver: s.Delivers,
				TimeoutMs: file.For(key.Agent(), nil).Hosting.RunTimeout.Milliseconds(), Timer: defaultTimer,
			},
			Prompt: wakePrompt(notices, false), notices: withoutText(notices), Task: drover.Task{Label: "Wake"},
		})
		if err != nil {
			return err
		}
		return h.countWake(tx, key, notices)
	})
}

// defaultTimer names the setting that gives a run its life, unless its caller does.
const defaultTimer = "agents.defaults.timeoutSeconds"

// countWake lengthens the chain if the wake is for work that began since the last
// one. The children of one turn can so end one by one, however many they are.
func (h *Host) countWake(tx *store.Tx, key sessionkey.Key, notices []drover.Notice) error {
	var newest drover.Instant
	for _, notice := range notices {
		task, err := ledger.Find(tx, notice.TaskID)
		if err != nil {
			return err
		} else if task != nil && notice.Kind != ledger.NoticeCron {
			newest = max(newest, task.CreatedAt)
		}
	}
	return changeSession(tx, key, func(s *sessionRecord) {
		if newest == 0 { // a schedule begins a chain, as a person does
			s.Wakes.Chain = 0
		} else if newest >= s.Wakes.LastAt {
			s.Wakes.Chain++
		}
		if s.Wakes.LastAt = now(); s.Wakes.Chain == maxChain {
			h.Log.Warn("a session has been woken too often in a row; its next notices wait for its next message", "session", key)
		}
	})
}

func wakePrompt(notices []drover.Notice, isDelegate bool) string {
	texts := []string{"[This message is from drover, not from a person. Background work of yours has news.]"}
	for _, notice := range notices {
		texts = append(texts, notice.Text)
	}
	if isDelegate {
		return strings.Join(append(texts, "Go on with your task. Your requester gets only your last answer, so make that complete."), "\n\n")
	}
	return strings.Join(append(texts, "Act on it if it needs that. If there is nothing to do or to tell, reply NO_REPLY."), "\n\n")
}

func withoutText(notices []drover.Notice) []drover.Notice {
	notices = slices.Clone(notices)
	for i := range notices {
		notices[i].Text = ""
	}
	return notices
}
