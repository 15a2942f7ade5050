package drover

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"reflect"
	"runtime"
	"syscall"

	"github.com/drover/drover/internal/api/rpc"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/keeper/protocol"
)

// Size is a terminal's, in characters.
type Size struct{ Cols, Rows int }

// Streams connect a command to its caller. Each may be nil.
//
// As in package os/exec, a stream that is an *os.File is handed over, where the
// command can use it. Any other is copied.
type Streams struct {
	// Stdin is the command's input. Run does not wait for a Read that is blocked.
	Stdin io.Reader
	// Stdout gets the command's true bytes, neither masked nor capped. While it is behind, the command waits.
	Stdout io.Writer
	// Stderr gets standard error likewise. If it is nil, or the same writer or file
	// as Stdout, or the command has a terminal, Stdout gets both streams, in order.
	Stderr io.Writer
	// Files are further descriptors for the command to inherit, by the numbers that it is
	// to have for them, from 3 to 1023. A command on another node gets none.
	Files map[int]*os.File
	// Signals are passed to the command's foreground process group.
	Signals <-chan os.Signal
	// Sizes are passed to the command's terminal.
	Sizes <-chan Size
	// Asked is told the approval's id if the command waits for a person.
	Asked func(id string)
}

// descriptor is the part of *os.File by which a stream is handed over.
type descriptor interface {
	Fd() uintptr
	Stat() (fs.FileInfo, error)
}

// request returns the call of exec.run that offers the streams.
func (s Streams) request() (rpc.Request, error) {
	request := rpc.Request{Operation: wire.RunStream, Descriptors: map[int]int{}}
	offer := func(number int, stream any) {
		if file, ok := stream.(descriptor); ok {
			request.Descriptors[number] = int(file.Fd())
		}
	}
	offer(syscall.Stdin, s.Stdin)
	offer(syscall.Stdout, s.Stdout)
	request.Output = wire.OutputMerged
	if s.Stderr != nil && !isSameStream(s.Stdout, s.Stderr) {
		request.Output = wire.OutputApart
		offer(syscall.Stderr, s.Stderr)
	}
	if len(s.Files) > protocol.MaxExtras {
		return request, wire.Refuse(wire.Invalid, "cannot pass %d descriptors to a command; the limit is %d",
			len(s.Files), protocol.MaxExtras)
	}
	for number, file := range s.Files {
		if number <= syscall.Stderr || !wire.CanPass(number) {
			return request, wire.Refuse(wire.Invalid,
				"cannot pass descriptor %d to a command; use one from 3 to 1023", number)
		}
		offer(number, file)
	}
	for number, fd := range request.Descriptors {
		if fd < 0 {
			return request, wire.Refuse(wire.Invalid,
				"cannot pass descriptor %d to a command: its file is nil or closed", number)
		}
	}
	return request, nil
}

func isSameStream(a, b io.Writer) bool {
	fileA, aIsFile := a.(descriptor)
	fileB, bIsFile := b.(descriptor)
	if !aIsFile || !bIsFile {
		return reflect.ValueOf(b).Comparable() && a == b
	}
	infoA, errA := fileA.Stat()
	infoB, errB := fileB.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// Run runs a command to its end, however long that takes, with no deadline but
// command.Timeout. Cancelling ctx stops it. The result is Truncated, with a warning
// that says why, if some output could not be delivered.
func (c *Client) Run(ctx context.Context, command Command, streams Streams) (*Result, error) {
	defer runtime.KeepAlive(streams) // its files are passed by number
	toRun, err := command.arguments()
	if err != nil {
		return nil, err
	}
	request, err := streams.request()
	if err != nil {
		return nil, err
	}
	if streams.Stdout == nil {
		streams.Stdout = io.Discard
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r := &foreground{client: c, streams: streams, abort: cancel}
	defer r.awaitOutput()

	arguments := wire.Run{Command: toRun, OpenStdin: streams.Stdin != nil}
	for frame, err := range c.frames(ctx, request, &arguments, &arguments.Offset) {
		if err == nil {
			err = r.handleFrame(ctx, frame)
		}
		if err != nil {
			cancel(err)
			return nil, err
		}
	}
	r.input.finish(func() { cancel(nil) })
	return r.result, nil
}

// foreground is one call of Run.
type foreground struct {
	client  *Client
	streams Streams
	abort   context.CancelCauseFunc

	input   inputCopier
	started bool
	// fromLog says that the command's daemon is too old to pass raw streams, and sends the log instead.
	fromLog bool
	hasGap  bool
	fetched chan struct{} // closed when fetchOutput has returned; nil if it was not needed
	result  *Result
}

func (r *foreground) handleFrame(ctx context.Context, frame wire.Frame[Result]) error {
	if frame.ApprovalID != "" && r.streams.Asked != nil {
		r.streams.Asked(frame.ApprovalID)
	}
	if frame.SessionID != "" && !r.started {
		r.start(ctx, frame.SessionID, frame.Streams)
	}
	r.hasGap = r.hasGap || frame.Missing > 0
	if frame.Result != nil {
		r.result = frame.Result
		r.result.Truncated = r.result.Truncated || r.hasGap
		if r.fromLog {
			r.result.Warnings = append(r.result.Warnings,
				"an older drover ran this, and gave its masked log with both streams in one; "+
					"upgrade it and run `drover restart` there")
		}
	}
	if len(frame.Data) == 0 {
		return nil
	}
	_, err := r.streams.Stdout.Write(frame.Data)
	return err
}

// start begins to copy the streams that the command has not been handed.
func (r *foreground) start(ctx context.Context, id string, joined jobdir.Streams) {
	r.started = true
	r.fromLog = joined.Output == ""
	r.input.client = r.client
	r.input.id = id
	// A command that got only a part of its input would take that for the whole, so a failure stops it.
	run := func(step func() error) {
		if err := step(); err != nil {
			r.abort(err)
		}
	}
	if r.streams.Stdin != nil && !joined.Input {
		go run(func() error { return r.input.copy(ctx, r.streams.Stdin, !r.fromLog) })
	}
	if joined.Output == jobdir.Fetched {
		r.fetched = make(chan struct{})
		go func() {
			defer close(r.fetched)
			run(func() error { return r.fetchOutput(ctx, id) })
		}()
	}
	go r.passEvents(ctx, id)
}

// fetchOutput copies output until there is no more. The keeper frees what each
// call says has arrived, so nothing is lost or repeated when a call is cut off.
func (r *foreground) fetchOutput(ctx context.Context, id string) error {
	for received := (wire.Fetch{SessionID: id}); ; {
		fetched, err := call[protocol.Fetched](ctx, r.client, wire.FetchOutput, received)
		if errors.Is(err, ErrNotFound) { // it has ended, and its result says how
			return nil
		}
		if err != nil {
			return fmt.Errorf("cannot fetch the output: %w", err)
		}
		stdoutErr := writeAll(r.streams.Stdout, fetched.Stdout)
		stderrErr := writeAll(r.streams.Stderr, fetched.Stderr)
		if err := errors.Join(stdoutErr, stderrErr); err != nil {
			return err
		}
		if fetched.Ended {
			return nil
		}
		received.Stdout += int64(len(fetched.Stdout))
		received.Stderr += int64(len(fetched.Stderr))
	}
}

func writeAll(w io.Writer, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	_, err := w.Write(data)
	return err
}

// awaitOutput makes sure that no writer is used after Run has returned, unless
// the keeper has given up on one that is blocked.
func (r *foreground) awaitOutput() {
	if r.fetched != nil && (r.result == nil || !r.result.Truncated) {
		<-r.fetched
	}
}

func (r *foreground) passEvents(ctx context.Context, id string) {
	signals, sizes := r.streams.Signals, r.streams.Sizes
	for {
		input := wire.Input{SessionID: id}
		select {
		case <-ctx.Done():
			return
		case sig, open := <-signals:
			if !open {
				signals = nil
				continue
			}
			number, _ := sig.(syscall.Signal)
			input.Signal = int(number)
		case size, open := <-sizes:
			if !open {
				sizes = nil
				continue
			}
			input.Cols, input.Rows = &size.Cols, &size.Rows
		}
		// Sending fails when the command has ended, which Run reports.
		_, _ = call[wire.None](ctx, r.client, wire.SendInput, input)
	}
}
