package drover

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"syscall"

	"github.com/drover/drover/internal/rpc"
	"github.com/drover/drover/internal/wire"
)

// Chunk is a piece of a command's raw output, or a gap in it.
type Chunk struct {
	// Offset counts the bytes before it, kept or not.
	Offset int64
	Data   []byte
	// Missing is the size of a gap, where the log's cap or a full disk dropped output.
	Missing int64
}

// Output yields a command's raw output from a byte offset. With follow, it goes
// on until the command's last process has ended, across restarts of the daemon.
// A slow reader never holds the command up.
func (c *Client) Output(ctx context.Context, id string, offset int64, follow bool) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		arguments := wire.Output{SessionID: id, Offset: offset, Follow: follow}
		for frame, err := range c.frames(ctx, wire.ReadOutput, &arguments, &arguments.Offset) {
			isOutput := len(frame.Data) > 0 || frame.Missing > 0
			if (err != nil || isOutput) && !yield(Chunk{frame.Offset, frame.Data, frame.Missing}, err) {
				return
			}
		}
	}
}

// Size is a terminal's, in characters.
type Size struct{ Cols, Rows int }

// Streams connect a command to its caller. Each may be nil.
type Streams struct {
	// Stdin is copied to the command. Run does not wait for a Read that is blocked.
	Stdin io.Reader
	// Stdout gets the raw output: both streams, in order.
	Stdout io.Writer
	// Signals are passed to the command's foreground process group.
	Signals <-chan os.Signal
	// Sizes are passed to the command's terminal.
	Sizes <-chan Size
	// Asked is told the approval's id if the command waits for a person.
	Asked func(id string)
}

// Run runs a command to its end, however long that takes, with no deadline but
// command.Timeout. Cancelling ctx stops it. The result is Truncated if Stdout
// was so slow that the log's cap dropped output before it was read.
func (c *Client) Run(ctx context.Context, command Command, streams Streams) (*Result, error) {
	toRun, err := command.arguments()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	arguments := wire.Run{Command: toRun, OpenStdin: streams.Stdin != nil}
	var (
		result             *Result
		started, truncated bool
	)
	for frame, err := range c.frames(ctx, wire.RunStream, &arguments, &arguments.Offset) {
		if err == nil && streams.Stdout != nil && len(frame.Data) > 0 {
			_, err = streams.Stdout.Write(frame.Data)
		}
		if err != nil {
			return nil, err
		}
		if frame.ApprovalID != "" && streams.Asked != nil {
			streams.Asked(frame.ApprovalID)
		}
		if frame.SessionID != "" && !started {
			started = true
			go c.copyInput(ctx, cancel, frame.SessionID, streams.Stdin)
			go c.passEvents(ctx, frame.SessionID, streams)
		}
		result, truncated = frame.Result, truncated || frame.Missing > 0
	}
	result.Truncated = truncated
	return result, nil
}

// copyInput ends the command if its input cannot be passed on whole, since it
// would take a part for all of it.
func (c *Client) copyInput(ctx context.Context, abort context.CancelCauseFunc, id string, stdin io.Reader) {
	if stdin == nil {
		return
	}
	buffer := make([]byte, 256<<10)
	for ended := false; !ended; {
		n, err := stdin.Read(buffer)
		if ended = errors.Is(err, io.EOF); err == nil || ended {
			_, err = call[wire.None](ctx, c, wire.SendInput, wire.Input{SessionID: id, Data: buffer[:n], EOF: ended})
		}
		if errors.Is(err, ErrConflict) || errors.Is(err, ErrNotFound) { // it wants no more
			return
		} else if err != nil {
			abort(fmt.Errorf("cannot pass the input on: %w", err))
			return
		}
	}
}

func (c *Client) passEvents(ctx context.Context, id string, streams Streams) {
	for {
		input := wire.Input{SessionID: id}
		select {
		case <-ctx.Done():
			return
		case sig, open := <-streams.Signals:
			number, _ := sig.(syscall.Signal)
			if input.Signal = int(number); !open {
				streams.Signals = nil
			}
		case size, open := <-streams.Sizes:
			if open {
				input.Cols, input.Rows = &size.Cols, &size.Rows
			} else {
				streams.Sizes = nil
			}
		}
		_, _ = call[wire.None](ctx, c, wire.SendInput, input) // Run reports the ending that made it fail
	}
}

// frames yields a stream up to its result. It moves offset, which is part of
// arguments, so that an attempt after a restart goes on where the last one broke off.
func (c *Client) frames(ctx context.Context, operation string, arguments any, offset *int64) iter.Seq2[wire.Frame[Result], error] {
	return func(yield func(wire.Frame[Result], error) bool) {
		read := func(lines *json.Decoder) error {
			for {
				var frame wire.Frame[Result]
				if err := lines.Decode(&frame); err != nil {
					return err
				}
				if frame.Refusal != nil {
					return frame.Refusal
				}
				*offset = frame.Offset + int64(len(frame.Data)) + frame.Missing
				if !yield(frame, nil) || frame.Result != nil {
					return nil
				}
			}
		}
		err := c.err
		if err == nil {
			err = c.conn.Stream(ctx, rpc.Request{Operation: operation, Caller: c.caller}, arguments, read)
		}
		if err != nil {
			yield(wire.Frame[Result]{}, err)
		}
	}
}
