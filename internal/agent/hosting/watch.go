package hosting

import (
	"context"
	"strings"
	"sync"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/command/output"
	"github.com/drover/drover/internal/sys/broadcast"
)

// speech is the text that an agent is in the middle of writing, which is not yet a message of its transcript.
type speech struct {
	changed broadcast.Signal

	mu   sync.Mutex
	text strings.Builder
	// version changes whenever the transcript may have grown.
	version int
}

func (s *speech) add(delta string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if room := maxTextChars - s.text.Len(); room > 0 {
		delta, _ = output.Cut(delta, room)
		s.text.WriteString(delta)
	}
	s.changed.Broadcast()
}

// noteMessage drops the text, because a message of the transcript takes its place.
func (s *speech) noteMessage() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.text.Reset()
	s.version++
	s.changed.Broadcast()
}

func (s *speech) read() (text string, version int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String(), s.version
}

type runLine = wire.RunLine[drover.Message, drover.Run]

// watch is agent.watch. It sends a run's messages and text as they come, and then its result.
func (h *Host) watch(ctx context.Context, call *api.Call, in wire.RunWatch, send func(runLine) error) error {
	if _, err := h.visibleRun(call, in.RunID); err != nil {
		return err
	}
	for {
		started := h.runStarted.Wait()
		if r := h.live(in.RunID); r != nil {
			if err := r.stream(ctx, &in, send); err != nil {
				return err
			}
		}
		result, err := h.readResult(in.RunID)
		if err != nil {
			return err
		}
		if err := h.sendMessages(&in, send); err != nil {
			return err
		}
		if result.EndedAt != 0 {
			return send(runLine{Run: &result})
		}
		select { // the run is stored, and not in memory yet
		case <-started:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// stream sends the run's messages, and the text between them, until the run has ended.
func (r *run) stream(ctx context.Context, in *wire.RunWatch, send func(runLine) error) error {
	sentVersion := -1
	sentBytes := 0
	for {
		changed := r.speech.changed.Wait()
		text, version := r.speech.read()
		if version != sentVersion {
			sentVersion = version
			sentBytes = 0
			if err := r.host.sendMessages(in, send); err != nil {
				return err
			}
			continue // text may have become one of those messages, so it is read again
		}
		if len(text) > sentBytes {
			if err := send(runLine{Delta: text[sentBytes:], At: sentBytes}); err != nil {
				return err
			}
			sentBytes = len(text)
		}
		select {
		case <-changed:
		case <-r.done:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// sendMessages sends the run's messages that follow in.After, and moves that on.
func (h *Host) sendMessages(in *wire.RunWatch, send func(runLine) error) error {
	const batch = 32
	for {
		messages, err := h.readMessages(`run_id = ? AND id > ? ORDER BY id LIMIT ?`, in.RunID, in.After, batch)
		if err != nil {
			return err
		}
		for _, message := range messages {
			if err := send(runLine{Message: &message}); err != nil {
				return err
			}
			in.After = message.ID
		}
		if len(messages) < batch {
			return nil
		}
	}
}
