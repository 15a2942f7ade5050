package wire

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

// A request to ChannelPath upgrades its connection to a channel, which carries
// any number of calls at once. Unlike a response over HTTP, a reply there can be
// confirmed, and a call on it costs less. `drover mcp` makes its calls on one.
const (
	ChannelPath     = "/channel"
	ChannelProtocol = "drover-channel"
)

// MaxHeaderBytes is above the largest environment that a process can have.
const MaxHeaderBytes = 10 << 20

// Message is one item on a channel: a line of JSON, and then its Body.
//
// A client sends one with an Operation, and the daemon answers with the same Serial. One from the
// client without an Operation ends the call: it is the receipt of its reply, or else cancels it.
type Message struct {
	Serial    int64  `json:"serial"`
	Operation string `json:"operation,omitempty"`
	// ID and ElapsedMs are as CallHeader and ElapsedHeader.
	ID        string `json:"id,omitempty"`
	ElapsedMs int64  `json:"elapsedMs,omitempty"`
	// Caller is left out if it is the same as in the call before.
	Caller    http.Header `json:"caller,omitempty"`
	Delivered bool        `json:"delivered,omitempty"`

	Refusal *Refusal `json:"refusal,omitempty"`
	// WantsReceipt says that the reply uses something up, which is offered again unless it is Delivered.
	WantsReceipt bool `json:"wantsReceipt,omitempty"`
	// ConfigDigest names the configuration under which a reply or a refusal was made.
	ConfigDigest string `json:"configDigest,omitempty"`

	Size int    `json:"size,omitempty"`
	Body []byte `json:"-"`
}

// Encode returns the message as it is sent.
func (m Message) Encode() []byte {
	m.Size = len(m.Body)
	line, _ := json.Marshal(m) // these types always encode
	return append(append(line, '\n'), m.Body...)
}

// ReadMessage reads one message, whose body may have up to maxBody bytes.
func ReadMessage(r *bufio.Reader, maxBody int) (m Message, err error) {
	var line []byte
	for more := true; more; {
		var part []byte
		if part, more, err = r.ReadLine(); err != nil {
			return m, err
		}
		line = append(line, part...)
		if len(line) > MaxHeaderBytes {
			return m, fmt.Errorf("a message's head is longer than %d bytes", MaxHeaderBytes)
		}
	}
	if err := json.Unmarshal(line, &m); err != nil {
		return m, err
	} else if m.Size < 0 || m.Size > maxBody {
		return m, fmt.Errorf("a message claims to have %d bytes", m.Size)
	}
	m.Body = make([]byte, m.Size)
	_, err = io.ReadFull(r, m.Body)
	return m, err
}
