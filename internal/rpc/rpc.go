// Package rpc carries a client's calls to the daemon. It starts a daemon when
// there is none, and when one dies during a call it asks the next one again,
// under the same call id.
package rpc

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/drover/drover/internal/home"
	"github.com/drover/drover/internal/self"
	"github.com/drover/drover/internal/wire"
)

const (
	// maxBreaks is how many daemons in a row may die on one call, each within
	// steadyTime, before the call is taken for the cause.
	maxBreaks  = 60
	steadyTime = time.Second
	// receiptTimeout is reached only if the daemon is frozen.
	receiptTimeout = 10 * time.Second
)

// ErrNotRunning means that there is no daemon, for a request that starts none.
var ErrNotRunning = errors.New("drover is not running")

// Conn is the way to one home's daemon. It is safe for concurrent use.
type Conn struct {
	home      home.Dir
	binary    string
	transport *http.Transport
	starting  chan struct{} // full while a call starts the daemon
}

// New returns a Conn that starts daemons with binary, by default drover on PATH. It does no I/O.
func New(dir home.Dir, binary string) *Conn {
	c := &Conn{home: dir, binary: binary, starting: make(chan struct{}, 1)}
	c.transport = &http.Transport{
		DialContext:         func(context.Context, string, string) (net.Conn, error) { return c.dial() },
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     time.Minute,
		DisableCompression:  true,
		WriteBufferSize:     16 << 10, // a request with its environment, in one write
	}
	return c
}

// Close releases the idle connections.
func (c *Conn) Close() { c.transport.CloseIdleConnections() }

// ThisProcess describes the running process as a caller.
func ThisProcess() wire.Caller {
	dir, err := os.Getwd()
	if err != nil {
		dir = os.Getenv("PWD") // so that the refusal names the folder that is gone
	}
	return wire.Caller{Dir: dir, Env: append([]string{}, os.Environ()...), Umask: new(self.Umask())}
}

// Request is one call.
type Request struct {
	Operation string
	Caller    wire.Caller
	Body      []byte
	// ID, if set, makes it a repeat of the call that had that ID.
	ID string
	// NoStart fails with ErrNotRunning rather than start a daemon.
	NoStart bool
	// WillConfirm promises to call Reply.Confirm.
	WillConfirm bool
}

// Reply is the answer to a call that was not refused.
type Reply struct {
	Body json.RawMessage
	// Confirm tells the daemon whether the reply reached its final reader. If
	// not, what it holds is offered again.
	Confirm func(delivered bool)
}

// Call makes a call. A refusal is a *wire.Refusal.
func (c *Conn) Call(ctx context.Context, request Request) (reply Reply, err error) {
	if ctx.Err() != nil {
		return reply, context.Cause(ctx)
	}
	// A response that awaits its receipt outlives ctx.
	detached, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, func() { cancel(context.Cause(ctx)) })()

	reply.Confirm = func(bool) {}
	body := func() ([]byte, error) { return request.Body, nil }
	err = c.persist(detached, request, body, func(response *http.Response) (err error) {
		if receipt := response.Header.Get(wire.ReceiptHeader); receipt != "" {
			if err = json.NewDecoder(response.Body).Decode(&reply.Body); err == nil {
				reply.Confirm = func(delivered bool) { c.confirm(response, wire.Receipt{ID: receipt, Delivered: delivered}) }
				return nil
			}
		} else {
			reply.Body, err = io.ReadAll(response.Body)
		}
		response.Body.Close()
		return err
	})
	return reply, err
}

// confirm ignores errors: without a receipt the daemon offers the content again.
func (c *Conn) confirm(held *http.Response, receipt wire.Receipt) {
	defer held.Body.Close()
	ctx, cancel := context.WithTimeout(context.Background(), receiptTimeout)
	defer cancel()
	body, _ := json.Marshal(receipt)
	if response, err := c.post(ctx, wire.ReceiptPath, http.Header{}, body); err == nil {
		response.Body.Close()
		_, _ = io.Copy(io.Discard, held.Body) // so that its connection is used again
	}
}

// Stream calls a streaming operation, and gives read its lines. If the stream
// breaks, it is asked for again with arguments as they are by then.
func (c *Conn) Stream(ctx context.Context, request Request, arguments any, read func(lines *json.Decoder) error) error {
	body := func() ([]byte, error) { return json.Marshal(arguments) }
	return c.persist(ctx, request, body, func(response *http.Response) error {
		defer response.Body.Close()
		return read(json.NewDecoder(response.Body))
	})
}

// persist tries a call until a daemon has answered it. read closes the response.
func (c *Conn) persist(ctx context.Context, request Request, body func() ([]byte, error), read func(*http.Response) error) error {
	header := request.Caller.Header()
	header.Set(wire.CallHeader, cmp.Or(request.ID, rand.Text()))
	if request.WillConfirm {
		header.Set(wire.ReceiptHeader, "offered")
	}
	var elapsed time.Duration
	for breaks := 0; ; breaks++ {
		content, err := body()
		if err != nil {
			return err
		} else if len(content) > wire.MaxRequestBytes {
			return wire.TooLarge()
		}
		began := time.Now()
		response, err := c.post(ctx, wire.Prefix+url.PathEscape(request.Operation), header.Clone(), content) //nolint:bodyclose // read closes it
		if err == nil {
			err = read(response)
		}
		_, refused := errors.AsType[*wire.Refusal](err)
		switch {
		case err == nil, refused && !errors.Is(err, wire.Stopping):
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case time.Since(began) > steadyTime:
			breaks = 0
		case breaks >= maxBreaks:
			return fmt.Errorf("cannot get an answer from the daemon (see %s): %w", c.home.Log(), err)
		}
		elapsed += time.Since(began)
		header.Set(wire.ElapsedHeader, strconv.FormatInt(elapsed.Milliseconds(), 10))
		c.transport.CloseIdleConnections()
		time.Sleep(time.Duration(breaks) * time.Millisecond) // a daemon that is stopping may still listen
		if err := c.awaitDaemon(ctx, !request.NoStart); err != nil {
			return err
		}
	}
}

// post sends one request. Any status but 200 is a refusal.
func (c *Conn) post(ctx context.Context, path string, header http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://drover"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	response, err := c.transport.RoundTrip(request)
	if err != nil || response.StatusCode == http.StatusOK {
		return response, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	var answer wire.Answer[*wire.Refusal]
	if json.Unmarshal(text, &answer) != nil || answer.Details == nil {
		return nil, wire.Refuse(wire.Invalid, "the daemon refused the request: %s", response.Status)
	}
	return nil, answer.Details
}
