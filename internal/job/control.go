package job

import (
	"context"
	"errors"
	"slices"
	"syscall"

	"github.com/drover/drover/internal/jobdir"
	"github.com/drover/drover/internal/keeper/protocol"
)

// ErrEnded means that a request came after the command's last process ended.
var ErrEnded = errors.New("the command has ended")

// Stop begins to end the command's whole tree.
func (j *Job) Stop(reason jobdir.Reason, detail string) error {
	l, state := j.reach()
	switch {
	case state.Done():
		return nil
	case l == nil:
		return ErrUnreachable
	}
	return l.send(protocol.Request{Job: j.ID, Stop: &protocol.Stop{Reason: reason, Detail: detail}})
}

// Input types an input once, however often the call is repeated, and returns
// how many bytes arrived.
func (j *Job) Input(ctx context.Context, call string, input protocol.Input) (int, error) {
	reply, err := j.ask(ctx, protocol.Request{Call: call, Input: &input})
	return reply.Written, err
}

// Signal signals the command's foreground process group, once for each call.
func (j *Job) Signal(ctx context.Context, call string, sig syscall.Signal) error {
	_, err := j.ask(ctx, protocol.Request{Call: call, Signal: int(sig)})
	return err
}

func (j *Job) ask(ctx context.Context, request protocol.Request) (reply jobdir.Reply, err error) {
	request.Job = j.ID
	switch l, state := j.reach(); {
	case state.Done():
		i := slices.IndexFunc(state.Replies, func(r jobdir.Reply) bool { return r.Call == request.Call })
		if i < 0 {
			return reply, ErrEnded
		}
		reply = state.Replies[i]
	case l == nil:
		return reply, ErrUnreachable
	default:
		if reply, err = l.call(ctx, request); err != nil {
			return reply, err
		}
	}
	if reply.Error != "" {
		err = errors.New(reply.Error)
	}
	return reply, err
}

func (j *Job) reach() (*link, jobdir.State) {
	<-j.sent
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.link, j.state
}
