package tools

import (
	"context"
	"slices"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/command/terminal"
	"github.com/drover/drover/internal/command/watch"
	"github.com/drover/drover/internal/keeper/jobdir"
)

type paint = wire.Paint[drover.Result]

// Attach implements command.Operations. It moves no poll position, and the ending stays its owner's news.
func (l localCommand) Attach(ctx context.Context, call *api.Call, _ wire.Attach, send func(paint) error) error {
	j := l.job
	if !j.Terminal {
		return wire.Refuse(wire.Conflict, "cannot attach to session %[1]s: it has no terminal "+
			"(pty:true, or `drover exec -t`); `drover logs -f %[1]s` follows its output", j.ID)
	}
	defer j.Borrow()()
	v := viewer{job: j, watcher: l.watcher, send: send}
	for ready := job.Snapshot.Started; ; ready = v.isBehind {
		s, err := j.Await(ctx, ready)
		if err == nil && len(s.Sizes) > 0 { // a command that never started has no screen
			err = v.catchUp(s)
		}
		if err != nil {
			return err
		} else if s.Ended() {
			return send(paint{Result: finalResult(call, j, s)})
		}
	}
}

// viewer is what one attached terminal has been sent.
type viewer struct {
	job     *job.Job
	watcher *watch.Watcher
	send    func(paint) error

	size  jobdir.Size
	relay *terminal.Relay
}

func lastSize(s job.Snapshot) jobdir.Size { return s.Sizes[len(s.Sizes)-1] }

func (v *viewer) isBehind(s job.Snapshot) bool {
	return s.Ended() || s.Log.Size > v.relay.Offset() || lastSize(s) != v.size
}

func (v *viewer) catchUp(s job.Snapshot) (err error) {
	log := s.OpenLog()
	defer log.Close()
	var (
		frame   paint
		drawing []byte
		whole   bool
	)
	if lastSize(s) == v.size {
		drawing, whole, err = v.relay.Next(log)
	}
	if !whole && err == nil {
		v.size = lastSize(s)
		frame.Cols, frame.Rows = v.size.Cols, v.size.Rows
		drawing, v.relay, err = v.watcher.Repaint(v.job, s, log)
	}
	if err != nil {
		return err
	}
	for frame.Data = range slices.Chunk(drawing, frameBytes) {
		if err := v.send(frame); err != nil {
			return err
		}
		frame = paint{}
	}
	return nil
}
