package bus

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/sys/broadcast"
)

const (
	// A link has at most window pieces of pieceBytes under way, so a slow reader holds up nobody else.
	pieceBytes, window = 128 << 10, 8
	// headerRoom is what a packet's header may take of the server's max_payload.
	headerRoom = 256
	// maxValueBytes is above the largest request.
	maxValueBytes = wire.MaxRequestBytes + 1<<20
	// maxLinks is what a daemon admits of local calls, in each direction.
	maxLinks = 2 * 16_384

	pingInterval, silenceLimit = 2 * time.Second, 6 * time.Second
)

// ErrUndelivered is part of an error if no node can have had anything on the link.
var ErrUndelivered = errors.New("nothing was sent")

// ErrSilent ends a link whose peer has stopped answering.
var ErrSilent = errors.New("it has not answered")

var (
	errAbsent = errors.New("it is not connected to NATS")
	errClosed = errors.New("it broke off the call")
)

type undeliveredError struct{ error }

func (e undeliveredError) Unwrap() []error { return []error{e.error, ErrUndelivered} }

// Undelivered marks the reason for which a link was never opened.
func Undelivered(cause error) error { return undeliveredError{cause} }

// The kinds of packet. A value is any number of parts, and then its last.
const (
	kindPart  = "part"
	kindLast  = "last"
	kindPing  = "ping"
	kindClose = "close"
)

const (
	packetHeader = "Drover-Packet"
	// packetFormat begins with the version of the protocol.
	packetFormat = "1 %s %t %s %s %d %d"
)

// packet is the header of each message on a link.
type packet struct {
	link       string
	fromOpener bool
	epoch      string // the sender's
	kind       string
	// sent counts the pieces before this packet, and taken those that its sender has read.
	sent, taken int
}

type piece struct {
	data []byte
	last bool
}

type linkKey struct {
	peer, id string
	opened   bool // by this node, which may also be the peer
}

// Link carries values between two nodes, whole and in order, until it breaks. It never
// repeats one. One goroutine may Send while another is in Receive.
type Link struct {
	Peer Address
	conn *Conn
	key  linkKey
	life context.Context //nolint:containedctx // it is the link's own
	end  context.CancelCauseFunc
	in   chan piece
	room broadcast.Signal

	mu                     sync.Mutex // held while publishing, so that packets leave in the order of their numbers
	sent, confirmed        int
	received, taken, acked int
	heardAt                time.Time
}

func linkSubject(to Address, from string) string {
	return "drover.to." + to.Node + "." + from + "." + to.Epoch
}

// Open returns a link to a node, which learns of it with the first value. The caller closes it.
func (c *Conn) Open(to Address) (*Link, error) {
	if !isToken(to.Node) || !isToken(to.Epoch) {
		return nil, Undelivered(fmt.Errorf("%.80q is no node's address", to))
	}
	return c.newLink(to, linkKey{to.Node, strings.ToLower(rand.Text()), true})
}

func (c *Conn) newLink(peer Address, key linkKey) (*Link, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		return nil, Undelivered(fmt.Errorf("the connection to NATS is lost: %w", context.Cause(c.life)))
	} else if len(c.links) >= maxLinks {
		return nil, Undelivered(fmt.Errorf("this node has %d calls in flight", maxLinks))
	}
	l := &Link{Peer: peer, conn: c, key: key, in: make(chan piece, window), heardAt: time.Now()}
	l.life, l.end = context.WithCancelCause(context.Background())
	c.links[key] = l
	go l.watch()
	return l, nil
}

func (c *Conn) link(key linkKey) *Link {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.links[key]
}

// Context ends when the link breaks, or either end closes it.
func (l *Link) Context() context.Context { return l.life }

// Close ends the link. The peer can still read what has been sent.
func (l *Link) Close() {
	if l.life.Err() == nil {
		_ = l.publish(kindClose, nil) // without it, the peer's next ping finds out
	}
	l.end(errors.New("the call has ended"))
}

// watch tells silence from a long wait.
func (l *Link) watch() {
	tick := time.NewTicker(pingInterval)
	defer tick.Stop()
	for l.life.Err() == nil {
		select {
		case <-l.life.Done():
		case <-l.conn.life.Done():
			l.end(fmt.Errorf("the connection to NATS was lost: %w", context.Cause(l.conn.life)))
		case <-tick.C:
			l.mu.Lock()
			silence := time.Since(l.heardAt)
			l.mu.Unlock()
			if silence >= silenceLimit {
				l.end(l.conn.explain(fmt.Errorf("%w for %v", ErrSilent, silenceLimit), linkSubject(l.Peer, l.conn.bus.Name)))
			} else if err := l.publish(kindPing, nil); err != nil {
				l.end(err)
			}
		}
	}
	l.conn.mu.Lock()
	defer l.conn.mu.Unlock()
	delete(l.conn.links, l.key)
}

func (l *Link) publish(kind string, data []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := packet{link: l.key.id, fromOpener: l.key.opened, kind: kind, sent: l.sent, taken: l.taken}
	if l.acked = l.taken; kind == kindPart || kind == kindLast {
		l.sent++
	}
	return l.conn.publish(l.Peer, p, data)
}

// publish gives a reply subject only for the server's word that nobody listens.
func (c *Conn) publish(to Address, p packet, data []byte) error {
	return c.nats.PublishMsg(&nats.Msg{
		Subject: linkSubject(to, c.bus.Name), Data: data,
		Reply:  fmt.Sprintf("%s.absent.%s.%s.%t.%t", inboxOf(c.bus.Name), to.Node, p.link, p.fromOpener, p.opens()),
		Header: nats.Header{packetHeader: {fmt.Sprintf(packetFormat, p.link, p.fromOpener, c.bus.Epoch, p.kind, p.sent, p.taken)}},
	})
}

func (p packet) opens() bool {
	return p.fromOpener && p.sent == 0 && (p.kind == kindPart || p.kind == kindLast)
}

func (c *Conn) noteAbsence(m *nats.Msg) {
	tokens := strings.Split(strings.TrimPrefix(m.Subject, inboxOf(c.bus.Name)+".absent."), ".")
	if len(tokens) != 4 || m.Header.Get("Status") != "503" {
		return
	}
	switch l := c.link(linkKey{tokens[0], tokens[1], tokens[2] == "true"}); {
	case l == nil:
	case tokens[3] == "true":
		l.end(Undelivered(errAbsent))
	default:
		l.end(errAbsent)
	}
}

// receive checks the whole subject: JetStream delivers wherever a consumer asks, but under the subject of the stored message.
func (c *Conn) receive(m *nats.Msg) {
	var p packet
	tokens := strings.Split(m.Subject, ".")
	_, err := fmt.Sscanf(m.Header.Get(packetHeader), packetFormat, &p.link, &p.fromOpener, &p.epoch, &p.kind, &p.sent, &p.taken)
	if err != nil || len(tokens) != 5 || m.Subject != linkSubject(Address{c.bus.Name, c.bus.Epoch}, tokens[3]) ||
		!isToken(tokens[3]) || !isToken(p.link) || !isToken(p.epoch) {
		return
	}
	from := Address{tokens[3], p.epoch}
	key := linkKey{from.Node, p.link, !p.fromOpener}
	l := c.link(key)
	if l == nil && p.opens() {
		if l, _ = c.newLink(from, key); l != nil {
			go func() {
				defer l.Close()
				c.bus.Serve(l)
			}()
		}
	}
	if l != nil {
		l.accept(p, m.Data)
	} else if p.kind != kindClose {
		_ = c.publish(from, packet{link: p.link, fromOpener: key.opened, kind: kindClose}, nil) // else it finds out by the silence
	}
}

func (l *Link) accept(p packet, data []byte) {
	defer l.room.Broadcast()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.heardAt, l.confirmed = time.Now(), max(l.confirmed, p.taken)
	switch {
	case p.kind == kindClose:
		l.end(errClosed)
	case p.sent < l.received, l.life.Err() != nil: // a repeat, or too late
	case p.sent > l.received:
		l.end(errors.New("a message was lost on the way"))
	case p.kind == kindPing:
	case len(l.in) == cap(l.in):
		l.end(errors.New("it sent more than was asked for"))
	default:
		l.received++
		l.in <- piece{data, p.kind == kindLast}
	}
}

// Send passes on a value as JSON, and blocks while the peer is behind.
func (l *Link) Send(value any) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	size := max(min(pieceBytes, int(l.conn.nats.MaxPayload())-headerRoom), 1)
	for text.Len() > 0 {
		if err := l.awaitRoom(); err != nil {
			return err
		}
		kind, data := kindPart, text.Next(size)
		if text.Len() == 0 {
			kind = kindLast
		}
		if err := l.publish(kind, data); err != nil {
			l.end(err)
			return context.Cause(l.life)
		}
	}
	return nil
}

func (l *Link) awaitRoom() error {
	for l.life.Err() == nil {
		changed := l.room.Wait()
		l.mu.Lock()
		hasRoom := l.sent-l.confirmed < window
		l.mu.Unlock()
		if hasRoom {
			return nil
		}
		select {
		case <-changed:
		case <-l.life.Done():
		}
	}
	return context.Cause(l.life)
}

// Receive decodes the next value.
func (l *Link) Receive(value any) error {
	for text := []byte(nil); len(text) <= maxValueBytes; {
		var next piece
		select {
		case next = <-l.in:
		case <-l.life.Done():
			if len(l.in) == 0 {
				return context.Cause(l.life)
			}
			next = <-l.in
		}
		l.mu.Lock()
		l.taken++
		isDue := l.taken-l.acked >= window/2
		l.mu.Unlock()
		if isDue && l.life.Err() == nil {
			_ = l.publish(kindPing, nil) // watch finds out if the connection is lost
		}
		if text = append(text, next.data...); next.last {
			return json.Unmarshal(text, value)
		}
	}
	return fmt.Errorf("it sent a message of more than %d MiB", maxValueBytes>>20)
}
