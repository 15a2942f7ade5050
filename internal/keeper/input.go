package keeper

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/internal/keeper/protocol"
	"github.com/drover/drover/internal/proctree"
)

const (
	maxQueuedInputs = 128
	maxQueuedBytes  = 64 << 20
	// apartPatience is how long a key waits for a busy program to read what came before it.
	apartPatience = 500 * time.Millisecond
	// apartInterval is how often the keeper looks, for the kernel has no event for it.
	apartInterval = 2 * time.Millisecond
)

var (
	errNoInput    = errors.New("it was started without an open input")
	errInputEnded = errors.New("its input has been ended")
	errNotRead    = errors.New("the command has closed its input")
)

// input feeds a command's standard input, without ever blocking.
type input struct {
	stdio *stdio
	tree  *tree
	calls *calls

	queue  []*delivery
	count  int   // of the inputs that have left the queue
	closed error // why nothing more is taken
	line   int   // bytes of an unfinished line that the terminal holds
}

// delivery is one input on its way.
type delivery struct {
	call    string
	steps   []protocol.Step // those still to do
	stall   time.Duration
	written int
	movedAt time.Time // when it last made progress; zero until its turn comes
}

func newInput(streams *stdio, tree *tree, calls *calls) input {
	in := input{stdio: streams, tree: tree, calls: calls}
	if streams.in < 0 {
		in.closed = errNoInput
	}
	return in
}

func (in *input) open() bool { return in.closed == nil }

func (in *input) enqueue(call string, request *protocol.Input) {
	if in.tree.shellReaped || in.tree.shell == 0 {
		in.calls.end(call, 0, errNotHeld)
		return
	}
	queue := append(slices.Clip(in.queue), &delivery{
		call: call, steps: request.Steps, stall: time.Duration(request.StallMs) * time.Millisecond,
	})
	size := 0
	for _, d := range queue {
		for _, step := range d.steps {
			size += len(step.Data)
		}
	}
	if len(queue) > maxQueuedInputs || size > maxQueuedBytes {
		in.calls.end(call, 0, errors.New("too much earlier input is still unread"))
		return
	}
	in.queue = queue
}

// feed delivers as much as the program will take.
func (in *input) feed(now time.Time, next *events) {
	for len(in.queue) > 0 {
		d := in.queue[0]
		if d.movedAt.IsZero() {
			d.movedAt = now
		}
		waiting, err := in.deliver(d, now, next)
		if waiting {
			return
		}
		in.queue[0], in.queue = nil, in.queue[1:]
		in.count++
		in.calls.end(d.call, d.written, err)
	}
}

func (in *input) deliver(d *delivery, now time.Time, next *events) (waiting bool, err error) {
	for ; len(d.steps) > 0; d.steps = d.steps[1:] {
		step := &d.steps[0]
		if step.Apart && in.unread() > 0 && now.Before(d.movedAt.Add(apartPatience)) {
			next.wake(now.Add(apartInterval))
			return true, nil
		}
		step.Apart = false
		err := in.perform(step, d, now)
		if wouldBlock(err) {
			if d.stall > 0 && next.due(now, d.movedAt.Add(d.stall)) {
				return false, fmt.Errorf("the command read nothing for %v", d.stall)
			}
			next.write(in.stdio.in)
			return true, nil
		}
		if err != nil {
			return false, err
		}
	}
	return false, nil
}

// perform does what is left of a step, and takes from it what is done.
func (in *input) perform(step *protocol.Step, d *delivery, now time.Time) error {
	for len(step.Data) > 0 {
		n, err := in.write(step.Data)
		if err != nil {
			return err
		}
		step.Data, d.written, d.movedAt = step.Data[n:], d.written+n, now
	}
	if sig := syscall.Signal(step.Signal); sig != 0 {
		step.Signal = 0
		if err := in.tree.signal(sig, in.stdio); err != nil {
			return err
		}
	}
	if step.EOF {
		return in.end()
	}
	return nil
}

func (in *input) unread() int {
	if !in.open() {
		return 0
	}
	return proctree.Unread(in.stdio.inputQueue(), in.stdio.isTerminal())
}

// write writes some of data. A terminal in line mode would drop the end of a
// long line, so such a line is handed to the reader in pieces.
func (in *input) write(data []byte) (int, error) {
	if !in.open() {
		return 0, in.closed
	}
	mode, lineMode := in.lineMode()
	if lineMode {
		if in.line >= maxLine {
			if err := in.typeEOF(mode); err != nil {
				return 0, err
			}
		}
		data = data[:min(len(data), maxLine-in.line)]
	}
	n, err := syscall.Write(in.stdio.in, data)
	if err != nil {
		if errors.Is(err, syscall.EPIPE) {
			in.closed, err = errNotRead, errNotRead
		}
		return 0, err
	}
	in.line += n
	if !lineMode {
		in.line = 0
	} else if i := lastLineEnd(data[:n], mode); i >= 0 {
		in.line = n - i - 1
	}
	return n, nil
}

func (in *input) lineMode() (mode *unix.Termios, on bool) {
	if !in.stdio.isTerminal() {
		return nil, false
	}
	mode, err := in.stdio.mode()
	return mode, err == nil && mode.Lflag&unix.ICANON != 0
}

// lastLineEnd finds the last byte after which the terminal holds no unfinished line.
func lastLineEnd(data []byte, mode *unix.Termios) int {
	last := -1
	for _, end := range []byte{'\n', '\r', mode.Cc[unix.VEOF], mode.Cc[unix.VINTR], mode.Cc[unix.VKILL]} {
		last = max(last, bytes.LastIndexByte(data, end))
	}
	return last
}

// end ends the input. A terminal stays open, since a person could type on.
func (in *input) end() error {
	if !in.open() {
		return nil
	}
	if !in.stdio.isTerminal() {
		closeFD(&in.stdio.in)
		in.closed = errInputEnded
		return nil
	}
	mode, lineMode := in.lineMode()
	if mode == nil {
		return errNotRead
	}
	if lineMode && in.line > 0 { // the first one only hands over the unfinished line
		if err := in.typeEOF(mode); err != nil {
			return err
		}
	}
	return in.typeEOF(mode)
}

func (in *input) typeEOF(mode *unix.Termios) error {
	_, err := syscall.Write(in.stdio.in, []byte{mode.Cc[unix.VEOF]})
	if err == nil {
		in.line = 0
	}
	return err
}

// close fails all that is queued and all that comes later.
func (in *input) close(why error) {
	closeFD(&in.stdio.in)
	in.closed = why
	for _, d := range in.queue {
		in.calls.end(d.call, d.written, why)
	}
	in.queue = nil
}
