package httpserver

import (
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"syscall"

	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/keeper/protocol"
)

// receivingListener makes connections that keep the descriptors that are sent on them.
type receivingListener struct{ net.Listener }

func (l receivingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &receivingConn{UnixConn: conn.(*net.UnixConn), control: make([]byte, protocol.RightsBytes)}, nil
}

type receivingConnKey struct{}

// receivingConn is a Unix connection that holds the descriptors sent with a
// request, until the request's handler takes them.
type receivingConn struct {
	*net.UnixConn
	control []byte

	mu       sync.Mutex
	received []int
}

func (c *receivingConn) Read(data []byte) (int, error) {
	n, controlBytes, _, _, err := c.ReadMsgUnix(data, c.control)
	if controlBytes > 0 {
		closeAll(c.replace(protocol.ParseRights(c.control[:controlBytes])))
	}
	if n == 0 && len(data) > 0 && (err == nil || errors.Is(err, io.EOF)) {
		return 0, io.EOF
	}
	return max(n, 0), err
}

func (c *receivingConn) Close() error {
	closeAll(c.replace(nil))
	return c.UnixConn.Close()
}

func (c *receivingConn) replace(fds []int) (old []int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old = c.received
	c.received = fds
	return old
}

func closeAll(fds []int) {
	for _, fd := range fds {
		syscall.Close(fd)
	}
}

// takeStreams returns the streams that a request offers to its command.
// Descriptors that are never taken are closed with the connection.
func takeStreams(r *http.Request) (streams api.Streams, err error) {
	streams.Output, err = wire.ReadOutputHeader(r.Header)
	if err == nil {
		streams.Descriptors, err = takeDescriptors(r)
	}
	return streams, err
}

// takeDescriptors returns the descriptors that a request's header lists.
func takeDescriptors(r *http.Request) (api.Descriptors, error) {
	numbers, err := wire.ReadDescriptors(r.Header)
	if len(numbers) == 0 {
		return nil, err
	}
	conn, isUnix := r.Context().Value(receivingConnKey{}).(*receivingConn)
	if !isUnix {
		return nil, wire.Refuse(wire.Invalid, "descriptors can be passed only on the Unix socket")
	}
	received := conn.replace(nil)
	if len(received) != len(numbers) {
		closeAll(received)
		return nil, wire.Refuse(wire.Limit,
			"only %d of the request's %d descriptors arrived; the daemon may have run out (ulimit -n)",
			len(received), len(numbers))
	}
	descriptors := api.Descriptors{}
	for i, number := range numbers {
		descriptors[number] = received[i]
	}
	return descriptors, nil
}
