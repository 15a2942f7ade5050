package mcpserver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// batchVersion is the only version of MCP that has JSON-RPC's batches.
const batchVersion = "2025-03-26"

// batch gathers the responses to the messages of one line, which go out together as an array.
type batch struct {
	// open counts the calls without a response, and one more until the whole line has been accepted.
	open      int
	responses [][]byte
	confirms  []func(delivered bool)
}

func isBatch(text []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")) }

// splitBatch returns the messages in a batch.
func splitBatch(text []byte) ([]json.RawMessage, *jsonrpc.Error) {
	var items []json.RawMessage
	if err := json.Unmarshal(text, &items); err != nil {
		message := fmt.Sprintf("this batch is not JSON: %v", err)
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeParseError, Message: message}
	}
	if len(items) == 0 || len(items) > maxInFlight {
		return nil, invalid(fmt.Sprintf("a batch must have from 1 to %d messages", maxInFlight))
	}
	return items, nil
}

// noteVersion learns from a client's greeting whether it may send batches.
func (c *connection) noteVersion(request *jsonrpc.Request) {
	var params struct {
		Version string `json:"protocolVersion"`
	}
	if request.Method == "initialize" && json.Unmarshal(request.Params, &params) == nil {
		c.takesBatches = params.Version == batchVersion
	}
}

// acceptBatch queues the messages of a batch for Read. Its error is that of a write.
func (c *connection) acceptBatch(line []byte) error {
	items, fault := splitBatch(line)
	if fault == nil && !c.takesBatches {
		fault = invalid("only MCP " + batchVersion + " has batches; send one message on each line")
	}
	if fault != nil {
		return c.writeLine(rejection(nil, fault))
	}
	b := &batch{open: 1}
	for _, item := range items {
		message, fault := c.accept(item, b)
		if fault == nil {
			c.unread = append(c.unread, message)
		} else {
			b.responses = append(b.responses, rejection(item, fault)) // no call of b has begun, so b needs no lock
		}
	}
	return c.finishPart(b, nil, nil)
}

// finishPart ends one open part of a batch, whose response and confirm may be nil. The last part writes the batch.
func (c *connection) finishPart(b *batch, response []byte, confirm func(delivered bool)) error {
	c.mu.Lock()
	if response != nil {
		b.responses = append(b.responses, response)
	}
	if confirm != nil {
		b.confirms = append(b.confirms, confirm)
	}
	b.open--
	complete := b.open == 0
	c.mu.Unlock()
	if !complete || len(b.responses) == 0 {
		return nil
	}
	err := c.writeLine(slices.Concat([]byte("["), bytes.Join(b.responses, []byte(",")), []byte("]")))
	for _, confirm := range b.confirms {
		c.receipts.Go(func() { confirm(err == nil) })
	}
	return err
}
