package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/approvals"
	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/command/launch"
	"github.com/drover/drover/internal/fleet/bus"
	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/keeper/protocol"
	"github.com/drover/drover/internal/ledger/tracker"
	"github.com/drover/drover/internal/server/tools"
)

// guestRequest makes each node one agent here, which sees only its own work and may have its own settings.
func (f *Fleet) guestRequest(requester string, c caller) api.Request {
	guest := &api.Guest{Sandbox: c.Sandbox.settings(), Synchronous: c.Synchronous, ResultChars: c.ResultChars, PageChars: c.PageChars}
	guest.Secrets = c.Secrets
	return api.Request{Peer: api.Peer{Guest: guest}, Caller: wire.Caller{
		Session: "agent:node-" + requester + ":for:" + c.Session, Client: c.Client, Dir: f.resolve(f.settings().Workspace),
	}}
}

// commandOf returns the command that has started for a node's remote job, or nil.
func (f *Fleet) commandOf(requester, id string) *job.Job {
	if j := f.Jobs.Find(id); j != nil && j.Requester == requester && !j.Snapshot().NeverStarted() {
		return j
	}
	return nil
}

func statusOf(j *job.Job) *remoteStatus {
	s := j.Snapshot()
	state := &remoteStatus{Phase: running, Job: new(tools.Describe(j, s))}
	if s.Ended() {
		state.Phase, state.Exit, state.Notice = ended, s.Exit, tracker.NoticeText(j, s)
	}
	return state
}

// hostCommand returns a command's ending. Its folder stays until release is called.
func (f *Fleet) hostCommand(ctx context.Context, v *guestJob, o *order) (ending *remoteStatus, release func(), err error) {
	j, asked := f.commandOf(v.Requester, v.ID), false
	if j != nil {
		release = j.Borrow()
	} else if j, err = f.startCommand(ctx, v, o, &asked); err != nil {
		return nil, func() {}, err
	} else {
		release = func() { j.Answered(true) }
	}
	if err := launch.Confirm(f.life, j); err != nil {
		return nil, release, err
	}
	f.Guard.Watcher.Follow(j)
	started := &remoteStatus{Phase: running, Job: new(tools.Describe(j, j.Snapshot()))}
	if v.set(*started, nil); asked {
		go f.publish(v, started) //nolint:errcheck // else its requester asks
	}
	defer context.AfterFunc(ctx, func() { _ = j.Stop(jobdir.Cancelled, "") })() // a keeper that is out of reach is told when it greets
	if _, err = j.Await(f.life, job.Snapshot.Ended); err != nil {
		return nil, release, err
	}
	return statusOf(j), release, nil
}

// startCommand starts it in the background, so that nothing but a cancel or its deadline ends it.
func (f *Fleet) startCommand(ctx context.Context, v *guestJob, o *order, asked *bool) (*job.Job, error) {
	if o == nil {
		return nil, errors.New("its command has just gone")
	}
	request := f.guestRequest(v.Requester, o.Caller)
	call, err := f.table.Resolve(request.Peer, request.Caller, v.ID)
	if err != nil {
		return nil, err
	}
	return f.Guard.Start(ctx, call, approvals.Request{
		Args: *o.Exec,
		Plan: func(call *api.Call, args wire.Exec) (protocol.Start, error) {
			start, err := tools.Plan(call, args)
			record := &start.Record
			record.ID, record.Requester, record.Key, record.Background, record.Notify = v.ID, v.Requester, "", true, o.Notify
			start.OpenStdin = o.OpenStdin
			if o.Streams.Output == jobdir.Fetched { // another node has no descriptors here
				record.Streams = jobdir.Streams{Output: jobdir.Fetched, Apart: o.Streams.Apart && !args.Pty}
			}
			return start, err
		},
		Asked: func(id string) error {
			*asked = true
			v.set(remoteStatus{Phase: asking, Approval: id}, nil)
			return nil
		},
	})
}

// isOpenToGuests reports whether another node may call an operation. None of these starts anything for one.
func isOpenToGuests(operation string) bool {
	return slices.Contains([]string{
		wire.ExecTool, wire.RunStream, wire.ProcessTool, wire.ReadOutput, wire.AttachStream,
		wire.SendInput, wire.FetchOutput, wire.AwaitExec, wire.ListCommands,
	}, operation)
}

// answerCall is the adapter between a link and the table of operations.
func (f *Fleet) answerCall(link bus.Link, c forwarded) {
	requester := link.Peer().Node
	if !isOpenToGuests(c.Operation) {
		_ = link.Send(reply{Refusal: wire.Refuse(wire.Denied, "another node may not call %.80q", c.Operation)})
		return
	}
	attends := c.Operation == wire.ExecTool || c.Operation == wire.RunStream
	c.Caller.Synchronous = c.Caller.Synchronous && attends
	request := f.guestRequest(requester, c.Caller)
	request.Operation, request.ID, request.Body, request.Elapsed = c.Operation, c.ID, c.Arguments, time.Duration(c.ElapsedMs)*time.Millisecond
	request.Peer.Guest.Command, request.Peer.Guest.Unlisted = c.JobID, c.Unlisted
	j := f.commandOf(requester, c.JobID)
	if j != nil {
		defer j.Borrow()()
	}
	response := f.table.Invoke(link.Context(), request, func(item any) error {
		text, err := json.Marshal(item)
		return cmp.Or(err, link.Send(reply{Item: text}))
	})
	last := reply{Refusal: response.Refusal, WantsReceipt: response.WantsReceipt || attends, ToldEnding: request.Peer.Guest.ToldEnding}
	if response.Result != nil {
		last.Result = encode((response.Result))
	}
	if j != nil {
		last.Status = statusOf(j)
	}
	var got receipt
	delivered := link.Send(last) == nil && (!last.WantsReceipt || link.Receive(&got) == nil)
	response.Done(delivered)
	if !attends || j == nil {
		return
	}
	if v := f.guestJobs.get(j.ID); v != nil {
		select {
		case v.handedOver <- delivered && last.Status.Phase == ended:
		default:
		}
	}
	if got.Forget && j.Snapshot().Done() {
		j.Remove()
	}
}
