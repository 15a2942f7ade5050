package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/fleet/bus"
)

// cancelTimeout covers a node's answer, and a tree of processes that needs SIGKILL.
const cancelTimeout = job.KillTimeout + pingTimeout

// storeCancel records that the job is to be stopped. Its driver tells the worker whenever that answers.
func (j *remoteJob) storeCancel() error {
	err := j.change(func(r *record) {
		if !r.isDone() {
			r.Cancel = true
		}
	})
	if err != nil {
		return err
	}
	j.setTrouble(nil)
	j.poke()
	return nil
}

// cancel returns nil once no process of the job is left. After a wire.Unreachable, the cancel is still stored.
func (j *remoteJob) cancel(ctx context.Context) error {
	if err := j.storeCancel(); err != nil {
		return err
	}
	ctx, stop := context.WithTimeout(ctx, cancelTimeout)
	defer stop()
	r := j.await(ctx, func(r *record) bool { return r.isDone() || j.isUnreachable() })
	if r.isDone() {
		return nil
	}
	why := "it has not confirmed the end"
	if err := j.trouble(); err != nil {
		why = fmt.Sprintf("it is unreachable (%v)", err)
	}
	const format = "node %s must stop it, but %s; the cancel is stored, and reaches the node when it returns"
	return wire.Refuse(wire.Unreachable, format, r.node(), why)
}

// killLingering has the worker kill the processes that have outlived the command's shell.
// It calls the process tool there, since a worker does nothing for the cancel of a job that has ended.
func (j *remoteJob) killLingering() error {
	f, r := j.fleet, j.load()
	answer, err := f.ask(f.life, r.Worker, request{Call: &forwarded{
		Operation: wire.ProcessTool,
		Arguments: encode(wire.Process{Action: "kill", SessionID: r.ID}),
		Caller:    caller{Session: r.Session},
		ID:        rand.Text(),
		JobID:     r.ID,
	}})
	isGone := errors.Is(err, wire.NotFound) || errors.Is(err, bus.ErrUndelivered) && f.isReplaced(r.Worker)
	if err != nil && !isGone {
		return err
	}
	if s := answer.Status; s != nil && s.Job != nil && len(s.Job.Lingering) > 0 {
		return errors.New("some of its processes are still there")
	}
	return j.change((*record).dropLingering)
}
