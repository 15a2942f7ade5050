package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/sys/proctree"
)

// A call may rightly wait for hours, so it has no timeout. While it waits, the daemon is pinged instead.
const (
	// The pause before each ping doubles, so that thousands of long calls cost the daemon little.
	firstPingPause = time.Second
	maxPingPause   = 15 * time.Second
	// pingTimeout is long enough for a daemon on an overloaded machine.
	pingTimeout = 20 * time.Second
	// statusPingTimeout replaces it for a call that only asks how the daemon is.
	statusPingTimeout = 5 * time.Second
)

// errFrozen is wrapped in the error of a call whose daemon has not answered a ping.
var errFrozen = errors.New("it is stopped, frozen or starved")

// whileDaemonAnswers runs attempt, and cancels it if the daemon turns out to be frozen.
func (c *Conn) whileDaemonAnswers(ctx context.Context, operation string, attempt func(context.Context) error) error {
	timeout := pingTimeout
	if operation == wire.GetStatus {
		timeout = statusPingTimeout
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	pinger := time.AfterFunc(firstPingPause, func() {
		err := c.pingUntilFrozen(ctx, timeout)
		if errors.Is(err, errFrozen) {
			cancel(err)
		}
	})
	defer pinger.Stop()

	err := attempt(ctx)
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, errFrozen) {
		return cause
	}
	return err
}

// pingUntilFrozen returns when ctx ends or a ping goes unanswered.
func (c *Conn) pingUntilFrozen(ctx context.Context, timeout time.Duration) error {
	for pause := 2 * firstPingPause; ; pause = min(2*pause, maxPingPause) {
		if err := c.sharedPing(ctx, timeout); err != nil {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// pingResult is the outcome of the last ping that ran to its end.
type pingResult struct {
	endedAt time.Time
	timeout time.Duration
	err     error
}

// sharedPing lets the calls of one process share a ping.
func (c *Conn) sharedPing(ctx context.Context, timeout time.Duration) error {
	select {
	case c.pinging <- struct{}{}:
		defer func() { <-c.pinging }()
	case <-ctx.Done():
		return ctx.Err()
	}
	last := c.lastPing
	if time.Since(last.endedAt) < firstPingPause && (last.err == nil || last.timeout >= timeout) {
		return last.err
	}
	err := c.ping(ctx, timeout)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	c.lastPing = pingResult{endedAt: time.Now(), timeout: timeout, err: err}
	return err
}

// ping asks for a page that does not exist, which a daemon of any version refuses at once.
// Only silence is an error: the call itself finds out about a daemon that is gone.
func (c *Conn) ping(ctx context.Context, timeout time.Duration) error {
	conn, err := c.dial()
	if err != nil {
		return nil
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_, _ = io.WriteString(conn, "GET /ping HTTP/1.0\r\n\r\n") // the read fails too

	// The wait is made of short ones, so that the time for which this process is itself frozen counts for little.
	for range timeout / time.Second {
		_ = conn.SetReadDeadline(time.Now().Add(time.Second)) // likewise
		_, err := conn.Read(make([]byte, 1024))
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return nil
		}
	}
	pid, _, _ := proctree.Peer(conn.(syscall.Conn))
	if pid == 0 { // advice to signal pid 0 would hit the reader's own processes
		return fmt.Errorf("the daemon has not answered for %v: %w", timeout, errFrozen)
	}
	return fmt.Errorf("the daemon (pid %d) has not answered for %v: %w. Commands run on, and it may still act on this "+
		"call. `kill -CONT %[1]d` resumes it, and after `kill -KILL %[1]d` another starts", pid, timeout, errFrozen)
}
