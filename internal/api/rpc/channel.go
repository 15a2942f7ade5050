package rpc

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/drover/drover/internal/api/wire"
)

// channel carries many calls at once to one daemon; see wire.Message.
type channel struct {
	conn   io.ReadWriteCloser
	broken chan struct{}
	cause  error // set before broken is closed
	frozen atomic.Pointer[error]

	writing sync.Mutex
	caller  *wire.Caller // of the last call

	mu      sync.Mutex
	serial  int64
	waiting map[int64]chan wire.Message
}

// openChannel returns the channel to the present daemon.
func (c *Conn) openChannel(ctx context.Context) (*channel, error) {
	select {
	case c.opening <- struct{}{}:
		defer func() { <-c.opening }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if ch := c.channel.Load(); ch != nil && !ch.isBroken() {
		return ch, nil
	}
	upgrade := http.Header{"Connection": {"Upgrade"}, "Upgrade": {wire.ChannelProtocol}}
	response, err := post(ctx, c.transport, wire.ChannelPath, upgrade, nil)
	if err != nil {
		return nil, err
	}
	conn, upgraded := response.Body.(io.ReadWriteCloser)
	if !upgraded {
		response.Body.Close()
		return nil, wire.Refuse(wire.Internal, "the daemon answered %s when asked for a channel", response.Status)
	}
	ch := &channel{conn: conn, broken: make(chan struct{}), waiting: map[int64]chan wire.Message{}}
	c.channel.Store(ch)
	go ch.receive()
	return ch, nil
}

func (ch *channel) isBroken() bool {
	select {
	case <-ch.broken:
		return true
	default:
		return false
	}
}

func (ch *channel) receive() {
	defer close(ch.broken)
	defer ch.conn.Close()
	for messages := bufio.NewReader(ch.conn); ; {
		m, err := wire.ReadMessage(messages, math.MaxInt32)
		if err != nil {
			ch.cause = err
			if frozen := ch.frozen.Load(); frozen != nil {
				ch.cause = *frozen
			}
			return
		}
		if answer := ch.take(m.Serial); answer != nil {
			answer <- m
		}
	}
}

func (ch *channel) take(serial int64) chan wire.Message {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	answer := ch.waiting[serial]
	delete(ch.waiting, serial)
	return answer
}

func (ch *channel) call(ctx context.Context, m wire.Message, caller wire.Caller) (Reply, error) {
	answer := make(chan wire.Message, 1)
	ch.mu.Lock()
	ch.serial++
	m.Serial, ch.waiting[ch.serial] = ch.serial, answer
	ch.mu.Unlock()
	defer ch.take(m.Serial)
	end := func(delivered bool) { ch.send(wire.Message{Serial: m.Serial, Delivered: delivered}, nil) }

	// Closing the connection is the only way to end a write that a frozen daemon does not read.
	defer context.AfterFunc(ctx, func() { ch.closeIfFrozen(context.Cause(ctx)) })()
	ch.send(m, &caller)
	select {
	case <-ctx.Done():
		end(false)
		return Reply{}, context.Cause(ctx)
	case <-ch.broken:
		if len(answer) == 0 {
			return Reply{}, ch.cause
		}
		return replyOf(<-answer, end)
	case got := <-answer:
		return replyOf(got, end)
	}
}

// closeIfFrozen fails every call on the channel, if cause says that the daemon is frozen.
func (ch *channel) closeIfFrozen(cause error) {
	if errors.Is(cause, errFrozen) {
		ch.frozen.Store(&cause)
		ch.conn.Close()
	}
}

func replyOf(m wire.Message, confirm func(delivered bool)) (Reply, error) {
	if m.Refusal != nil {
		return Reply{ConfigDigest: m.ConfigDigest}, m.Refusal
	} else if !m.WantsReceipt {
		confirm = func(bool) {}
	}
	return Reply{Body: m.Body, Confirm: confirm, ConfigDigest: m.ConfigDigest}, nil
}

// send ignores errors: the receiver finds the connection broken too, once it has read what came before.
func (ch *channel) send(m wire.Message, caller *wire.Caller) {
	ch.writing.Lock()
	defer ch.writing.Unlock()
	if caller != nil && !reflect.DeepEqual(caller, ch.caller) {
		m.Caller, ch.caller = caller.Header(), caller
	}
	_, _ = ch.conn.Write(m.Encode())
}
