package httpserver

import (
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// The limits of the TCP listener.
const (
	// maxConnections counts those that have shown a token, and maxStrangers those that have yet to.
	maxConnections, maxStrangers = 1024, 256
	// Until it has shown a token, a connection gets little time and memory.
	remoteHeaderTimeout  = 10 * time.Second
	maxRemoteHeaderBytes = 128 << 10

	// A token may make a burst of requests, and then so many a second.
	requestBurst, requestRate = 1000, 200
	// The same for the failures of an address, and for lines in the log.
	failureBurst, failureRate = 20, 1
	logBurst, logRate         = 20, 1.0 / 60
	maxAddresses              = 4096
)

// connections bounds the open ones. A new one displaces the oldest stranger,
// so that those who hold connections without a token shut nobody out.
type connections struct {
	mu        sync.Mutex
	strangers []net.Conn
	known     map[net.Conn]bool
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch state {
	case http.StateNew:
		if c.strangers = append(c.strangers, conn); len(c.strangers) > maxStrangers {
			sever(c.strangers[0])
			c.strangers = slices.Delete(c.strangers, 0, 1)
		}
	case http.StateClosed:
		c.forgetLocked(conn)
	default:
	}
}

func (c *connections) forgetLocked(conn net.Conn) {
	delete(c.known, conn)
	c.strangers = slices.DeleteFunc(c.strangers, func(other net.Conn) bool { return other == conn })
}

// welcome keeps a connection that has shown a token, if there is room.
func (c *connections) welcome(conn net.Conn) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.known[conn] && len(c.known) < maxConnections {
		c.forgetLocked(conn)
		c.known[conn] = true
	}
	return c.known[conn]
}

// sever closes a connection without TLS's farewell, which may block.
func sever(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	conn.Close()
}

// failures limits how often each address may be turned away.
type failures struct {
	mu       sync.Mutex
	limiters map[netip.Addr]*rate.Limiter
}

func (f *failures) allow(remote string) bool {
	address, _ := netip.ParseAddrPort(remote) // it is TCP's
	f.mu.Lock()
	defer f.mu.Unlock()
	limiter := f.limiters[address.Addr()]
	if limiter == nil {
		if f.limiters == nil || len(f.limiters) >= maxAddresses {
			f.limiters = map[netip.Addr]*rate.Limiter{}
		}
		limiter = rate.NewLimiter(failureRate, failureBurst)
		f.limiters[address.Addr()] = limiter
	}
	return limiter.Allow()
}

// sparseLog drops lines past a rate, so that strangers cannot fill the disk.
type sparseLog struct {
	log     *slog.Logger
	limiter *rate.Limiter
}

func (s sparseLog) Write(line []byte) (int, error) {
	if s.limiter.Allow() {
		s.log.Warn("TCP listener: " + strings.TrimSpace(string(line)))
	}
	return len(line), nil
}
