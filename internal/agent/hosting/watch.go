package hosting

import (
	"cmp"
	"context"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
)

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
		progress := r.progress.Wait()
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
