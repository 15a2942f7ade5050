package mcpserver

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"
)

const (
	// The SDK sends no headers before its first message, and Claude Code waits 60 s for them.
	// Until firstBeat, the SDK can still choose a status for an error.
	firstBeat, beatInterval = 2 * time.Second, 15 * time.Second
	// writeTimeout is how long a client may take to read one message.
	writeTimeout = time.Minute
)

// exchange is one HTTP request, as the SDK writes to it. It knows whether the response reached the client.
type exchange struct {
	request context.Context
	daemon  Daemon
	batched bool

	mu        sync.Mutex
	w         http.ResponseWriter
	ended     bool
	running   int  // the tool calls that have not returned
	returned  bool // a tool call has returned, so once none is running, the next write is a response
	cancelled bool // a client ignores the response to a call that it has cancelled
	delivered bool
	confirms  []func(delivered bool)
}

func (e *exchange) Header() http.Header { return e.w.Header() }

func (e *exchange) WriteHeader(status int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.w.WriteHeader(status)
}

// Write sends a whole message at once.
func (e *exchange) Write(message []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ended || e.request.Err() != nil {
		return 0, errClientLeft
	}
	control := http.NewResponseController(e.w)
	if err := control.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return 0, err
	}
	defer control.SetWriteDeadline(time.Time{}) //nolint:errcheck // it fails only on a closed connection
	n, err := e.w.Write(message)
	err = errors.Join(err, control.Flush())
	e.delivered = e.returned && e.running == 0 && !e.cancelled && err == nil
	return n, err
}

// Flush has nothing to do after Write.
func (e *exchange) Flush() {}

// keepAlive writes SSE comments while a call runs, so that the client does not
// time out. Call returned once the call has returned.
func (e *exchange) keepAlive(call context.Context) (returned func()) {
	e.mu.Lock()
	e.running++
	e.mu.Unlock()
	stop := make(chan struct{})
	var beats sync.WaitGroup
	beats.Go(func() {
		for pause := firstBeat; ; pause = beatInterval {
			select {
			case <-stop:
				return
			case <-time.After(pause):
				_, _ = e.Write([]byte(": waiting\n\n")) // a broken connection ends the call
			}
		}
	})
	return func() {
		close(stop)
		beats.Wait()
		e.mu.Lock()
		defer e.mu.Unlock()
		e.running--
		e.returned = true
		e.delivered = false
		e.cancelled = e.cancelled || call.Err() != nil
	}
}

// onEnd registers confirm to be called when the exchange ends. It reports false if it has ended already.
func (e *exchange) onEnd(confirm func(delivered bool)) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.ended {
		e.confirms = append(e.confirms, confirm)
	}
	return !e.ended
}

func (e *exchange) end() {
	e.mu.Lock()
	e.ended = true
	// A client that left a batch early may lack any of its responses, so all count as undelivered.
	left := e.batched && e.request.Err() != nil
	confirms, delivered := e.confirms, e.delivered && !left
	e.mu.Unlock()
	for _, confirm := range confirms {
		confirm(delivered)
	}
}
