package rpc

import (
	"context"
	"maps"
	"net"
	"net/http"
	"slices"
	"syscall"

	"github.com/drover/drover/internal/wire"
)

// transportFor returns the transport for a request, and notes its descriptors in header.
// A request that has some gets a connection of its own, whose first write carries them.
func (c *Conn) transportFor(request Request, header http.Header) *http.Transport {
	if len(request.Descriptors) == 0 {
		return c.transport
	}
	numbers := slices.Sorted(maps.Keys(request.Descriptors))
	header.Set(wire.DescriptorsHeader, wire.FormatDescriptors(numbers))
	fds := make([]int, len(numbers))
	for i, number := range numbers {
		fds[i] = request.Descriptors[number]
	}
	return &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			conn, err := c.dial()
			if err != nil {
				return nil, err
			}
			return &sendingConn{Conn: conn, rights: syscall.UnixRights(fds...)}, nil
		},
		DisableKeepAlives:  true,
		DisableCompression: true,
		WriteBufferSize:    c.transport.WriteBufferSize,
	}
}

// sendingConn is a Unix connection that sends descriptors with its first write.
type sendingConn struct {
	net.Conn
	rights []byte
}

func (c *sendingConn) Write(data []byte) (int, error) {
	if c.rights == nil {
		return c.Conn.Write(data)
	}
	sent, _, err := c.Conn.(*net.UnixConn).WriteMsgUnix(data, c.rights, nil)
	c.rights = nil
	if err != nil || sent == len(data) {
		return sent, err
	}
	rest, err := c.Conn.Write(data[sent:])
	return sent + rest, err
}
