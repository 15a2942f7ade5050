package claude

import (
	"bufio"
	"context"
	"errors"
	"io"
	"sync"
	"time"
)

const (
	// maxUnsent is well above the answers that can fall due at once.
	maxUnsent = 4 * maxDeciding
	// processTimeout bounds the wait for a Process to stop, or to take its first frame.
	processTimeout = time.Minute
)

// frame is a line for the CLI.
type frame struct {
	id   string
	data []byte
	// answers is the id of the request that it answers, if any.
	answers string
}

// transport turns a Process into channels, so that neither direction holds up the other.
type transport struct {
	process Process
	// outputs is closed when stdout ends or makes no sense; readErr then says which.
	outputs chan *output
	readErr error
	unsent  chan frame
	// answered reports the requests whose answers are delivered.
	answered chan string
	// sendErr holds the failure that ended the sending.
	sendErr chan error

	ctx     context.Context // ends when nobody listens any more
	hangUp  context.CancelFunc
	workers sync.WaitGroup
	stop    func() (Exit, error)
}

func newTransport(process Process) *transport {
	t := &transport{
		process: process, outputs: make(chan *output), unsent: make(chan frame, maxUnsent),
		answered: make(chan string, maxUnsent), sendErr: make(chan error, 1),
	}
	t.ctx, t.hangUp = context.WithCancel(context.Background())
	t.stop = sync.OnceValues(func() (Exit, error) {
		ctx, cancel := context.WithTimeout(context.Background(), processTimeout)
		defer cancel()
		return process.Stop(ctx)
	})
	t.workers.Go(t.read)
	t.workers.Go(t.write)
	return t
}

func (t *transport) read() {
	stdout := bufio.NewReaderSize(t.process, 64<<10)
	for t.ctx.Err() == nil {
		var out *output
		out, t.readErr = readOutput(stdout)
		if t.readErr != nil {
			break
		}
		select {
		case t.outputs <- out:
		case <-t.ctx.Done():
		}
	}
	close(t.outputs)
	// A CLI that is blocked on its stdout could not shut down in good order.
	_, _ = io.Copy(io.Discard, stdout)
}

func (t *transport) write() {
	for t.ctx.Err() == nil {
		select {
		case f := <-t.unsent:
			if err := t.process.Send(t.ctx, f.id, f.data); err != nil {
				t.failSending(err)
				return
			}
			if f.answers != "" {
				select {
				case t.answered <- f.answers:
				case <-t.ctx.Done():
				}
			}
		case <-t.ctx.Done():
		}
	}
}

// send queues a frame. It never blocks: a full queue counts as a failure to send.
func (t *transport) send(f frame) {
	select {
	case t.unsent <- f:
	default:
		t.failSending(errors.New("it does not read its input"))
	}
}

// failSending stops the process, but the reading goes on. Most often the CLI has
// exited, and its output holds the cause or the rest of an adopted turn.
func (t *transport) failSending(err error) {
	if t.ctx.Err() != nil {
		return
	}
	select {
	case t.sendErr <- err:
		t.workers.Go(func() { _, _ = t.stop() }) // whoever sees the output end gets the outcome
	default:
	}
}

func (t *transport) close() {
	t.hangUp()
	t.process.Close()
	t.workers.Wait()
}
