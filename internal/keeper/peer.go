package keeper

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"syscall"
	"time"

	"github.com/drover/drover/internal/keeper/protocol"
)

// peer is the connection to the daemon. Nothing on it blocks.
type peer struct {
	fd      int
	partial []byte // the start of a frame
	unsent  []byte
	pace    pace
	// received are the descriptors that came with a start whose frame is not yet whole.
	received []int
}

func listen(path string) (int, error) {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return -1, err
	}
	syscall.CloseOnExec(fd)
	const backlog = 16
	if err = syscall.Bind(fd, &syscall.SockaddrUnix{Name: path}); err == nil {
		err = errors.Join(syscall.Listen(fd, backlog), syscall.SetNonblock(fd, true))
	}
	if err != nil {
		closeFD(&fd)
	}
	return fd, err
}

func newPeer(fd int) *peer {
	syscall.CloseOnExec(fd)
	_ = syscall.SetNonblock(fd, true) // fails only for a bad descriptor, which the first read reports
	return &peer{fd: fd}
}

// receive reads once and serves the frames that are now whole. An error ends
// the connection; a frame that it cut short is never acted on.
func (p *peer) receive(buffer []byte, serve func(protocol.Request)) error {
	var control [protocol.RightsBytes]byte
	n, controlBytes, _, _, err := syscall.Recvmsg(p.fd, buffer, control[:], 0)
	switch {
	case wouldBlock(err):
		return nil
	case err != nil:
		return err
	case n == 0:
		return io.EOF
	}
	for _, fd := range protocol.ParseRights(control[:controlBytes]) {
		syscall.CloseOnExec(fd)
		p.received = append(p.received, fd)
	}
	requests, err := p.decode(buffer[:n])
	clear(buffer[:n]) // it may hold a credential
	for _, request := range requests {
		serve(request) // this may use the buffer
	}
	return err
}

func (p *peer) decode(data []byte) (requests []protocol.Request, err error) {
	for len(data) > 0 {
		line, rest, whole := bytes.Cut(data, []byte{'\n'})
		p.partial, data = append(p.partial, line...), rest
		if len(p.partial) > protocol.MaxFrame {
			return requests, errors.New("frame too large")
		}
		if whole {
			var request protocol.Request
			if err := json.Unmarshal(p.partial, &request); err != nil {
				return requests, err
			}
			clear(p.partial)
			p.partial, requests = nil, append(requests, request)
		}
	}
	return requests, nil
}

func (p *peer) send(report protocol.Report) {
	frame, _ := json.Marshal(report) // these types always encode
	p.unsent = append(append(p.unsent, frame...), '\n')
}

func (p *peer) flush() {
	if len(p.unsent) == 0 {
		return
	}
	n, err := syscall.Write(p.fd, p.unsent)
	switch {
	case err == nil:
		p.unsent = p.unsent[:copy(p.unsent, p.unsent[n:])]
	case !wouldBlock(err):
		p.unsent = nil // the daemon is gone, but what it sent is still to be read
	}
}

func (p *peer) backedUp() bool { return len(p.unsent) > 0 }

func (p *peer) takeDescriptors() []int {
	received := p.received
	p.received = nil
	return received
}

func (p *peer) close() {
	closeFD(&p.fd)
	for _, fd := range p.takeDescriptors() {
		closeFD(&fd)
	}
}

// pace lets the reports of an interactive exchange through at once, and slows
// those of a flood to one in each interval.
type pace struct {
	spentUntil time.Time
}

func (p *pace) allow(now time.Time, next *events) bool {
	const interval, burst = 5 * time.Millisecond, 64
	if p.spentUntil.Before(now) {
		p.spentUntil = now
	}
	if !next.due(now, p.spentUntil.Add(-burst*interval)) {
		return false
	}
	p.spentUntil = p.spentUntil.Add(interval)
	return true
}
