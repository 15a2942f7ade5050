package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drover/drover/internal/api/wire"
)

const (
	// maxInFlight is far above the calls that a model makes at once.
	maxInFlight = 4096
	// lastCallsGrace lets a script that closes its end right after a quick call have the answer.
	lastCallsGrace = 500 * time.Millisecond
	// lastReadsGrace is how long a client that has closed its end may take to read what is left.
	lastReadsGrace = 3 * time.Second
)

// connection is MCP's stdio transport. Unlike the SDK's, it survives a line that
// it cannot read, and it knows whether a response reached the client.
type connection struct {
	lines *bufio.Reader
	ended chan struct{} // closed after the last line
	// Only Read uses these. unread is what is left of a batch.
	unread       []jsonrpc.Message
	takesBatches bool

	writeMu sync.Mutex
	out     io.Writer

	mu       sync.Mutex
	byID     map[jsonrpc.ID]*inFlight
	byExtra  map[*mcp.RequestExtra]*inFlight
	answered chan struct{} // gets a token after each response
	receipts sync.WaitGroup
}

// inFlight is a call that has no response yet.
type inFlight struct {
	extra *mcp.RequestExtra // by which its handler finds it
	batch *batch            // nil for a call on a line of its own
	// endless marks a subscription, which has no answer to wait for.
	endless   bool
	cancelled bool
	confirm   func(delivered bool)
}

func newConnection(in io.Reader, out io.Writer) *connection {
	return &connection{
		lines: bufio.NewReaderSize(in, 64<<10), ended: make(chan struct{}), out: out, answered: make(chan struct{}, 1),
		byID: map[jsonrpc.ID]*inFlight{}, byExtra: map[*mcp.RequestExtra]*inFlight{},
	}
}

func (c *connection) Connect(context.Context) (mcp.Connection, error) { return c, nil }
func (c *connection) SessionID() string                               { return "" }
func (c *connection) Close() error                                    { return nil }

func (c *connection) Read(context.Context) (jsonrpc.Message, error) {
	for len(c.unread) == 0 {
		line, cut, err := c.readLine()
		line = bytes.TrimSpace(line)
		if len(line) == 0 && err != nil {
			c.awaitLastCalls()
			close(c.ended)
			return nil, err
		}
		err = c.acceptLine(line, cut)
		if err != nil {
			return nil, err
		}
	}
	message := c.unread[0]
	c.unread = slices.Delete(c.unread, 0, 1)
	return message, nil
}

// acceptLine queues the messages of a line for Read, or answers it with an error. Its own error is that of a write.
func (c *connection) acceptLine(line []byte, cut bool) error {
	switch {
	case len(line) == 0:
		return nil
	case cut:
		return c.writeLine(rejection(line, invalid(wire.TooLarge().Message)))
	case isBatch(line):
		return c.acceptBatch(line)
	}
	message, fault := c.accept(line, nil)
	if fault != nil {
		return c.writeLine(rejection(line, fault))
	}
	c.unread = append(c.unread, message)
	return nil
}

// readLine reads one line. If that is past the limit, cut is true and only its two
// ends are kept, where its id may be.
func (c *connection) readLine() (line []byte, cut bool, err error) {
	const end = 512
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var part []byte
		part, err = c.lines.ReadSlice('\n')
		line = append(line, part...)
		if cut || len(line) > wire.MaxRequestBytes {
			line = append(line[:end], line[len(line)-end:]...)
			cut = true
		}
	}
	return line, cut, err
}

func invalid(text string) *jsonrpc.Error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: text}
}

// accept reads one message, which may be in a batch, and keeps track of it if it is a call.
func (c *connection) accept(line []byte, in *batch) (jsonrpc.Message, *jsonrpc.Error) {
	message, err := jsonrpc.DecodeMessage(line)
	if err != nil && json.Valid(line) {
		return nil, invalid(fmt.Sprintf("this line is not one JSON-RPC message: %.200v", err))
	} else if err != nil {
		text := fmt.Sprintf("this line is not JSON: %.40q", line)
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeParseError, Message: text}
	}
	request, _ := message.(*jsonrpc.Request)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case request == nil:
	case !request.IsCall():
		if call := c.byID[cancelledBy(request)]; call != nil {
			call.cancelled = true
		}
	case c.byID[request.ID] != nil:
		return nil, invalid("a call with this id is still in flight")
	case len(c.byID) >= maxInFlight:
		return nil, invalid(fmt.Sprintf("%d calls are in flight; try again later", maxInFlight))
	default:
		call := &inFlight{extra: &mcp.RequestExtra{}, batch: in, endless: request.Method == "subscriptions/listen"}
		if in != nil {
			in.open++
		}
		c.noteVersion(request)
		request.Extra = call.extra
		c.byID[request.ID] = call
		c.byExtra[call.extra] = call
	}
	return message, nil
}

// cancelledBy returns the id of the call that a notification cancels, or the zero id.
func cancelledBy(notification *jsonrpc.Request) (id jsonrpc.ID) {
	var params mcp.CancelledParams
	if notification.Method == "notifications/cancelled" && json.Unmarshal(notification.Params, &params) == nil {
		id, _ = jsonrpc.MakeID(params.RequestID)
	}
	return id
}

// rejection returns the error response to a line that is not passed to the SDK.
// The line may not parse, so its id is found by a pattern, before or after its params.
func rejection(line []byte, fault *jsonrpc.Error) []byte {
	const id = `"id"\s*:\s*(0|[1-9]\d*|"[\w.:-]*")`
	response := struct {
		Version string          `json:"jsonrpc"`
		ID      json.RawMessage `json:"id"`
		Error   *jsonrpc.Error  `json:"error"`
	}{Version: "2.0", Error: fault}
	if found := regexp.MustCompile(`^\{[^{]*?` + id + `|` + id + `[^{}]*\}$`).FindSubmatch(line); found != nil {
		response.ID = bytes.Join(found[1:], nil)
	}
	text, _ := json.Marshal(response) // the pattern admits only an id that is JSON
	return text
}

func (c *connection) awaitLastCalls() {
	for late := time.After(lastCallsGrace); ; {
		c.mu.Lock()
		waiting := 0
		for _, call := range c.byID {
			if !call.endless {
				waiting++
			}
		}
		c.mu.Unlock()
		if waiting == 0 {
			return
		}
		select {
		case <-c.answered:
		case <-late:
			return
		}
	}
}

// afterResponse registers confirm, which is called with whether the response to a
// call reached the client.
func (c *connection) afterResponse(extra *mcp.RequestExtra, confirm func(delivered bool)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byExtra[extra].confirm = confirm
}

func (c *connection) Write(_ context.Context, message jsonrpc.Message) error {
	text, err := jsonrpc.EncodeMessage(message)
	response, isResponse := message.(*jsonrpc.Response)
	var call inFlight
	if isResponse {
		call = c.take(response.ID)
	}
	wanted := err == nil && !call.cancelled // a client ignores the response to a call that it has cancelled
	switch {
	case call.batch != nil && wanted:
		err = c.finishPart(call.batch, text, call.confirm)
		call.confirm = nil // the batch has taken it over
	case call.batch != nil:
		err = errors.Join(err, c.finishPart(call.batch, nil, nil))
	case wanted:
		err = c.writeLine(text)
	}
	if call.confirm != nil {
		c.receipts.Go(func() { call.confirm(wanted && err == nil) })
	}
	select {
	case c.answered <- struct{}{}:
	default:
	}
	return err
}

func (c *connection) take(id jsonrpc.ID) inFlight {
	c.mu.Lock()
	defer c.mu.Unlock()
	call := c.byID[id]
	if call == nil {
		return inFlight{}
	}
	delete(c.byID, id)
	delete(c.byExtra, call.extra)
	return *call
}

func (c *connection) writeLine(text []byte) error {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	_, err := c.out.Write(append(text, '\n'))
	return err
}
