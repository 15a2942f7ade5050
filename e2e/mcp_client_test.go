package e2e

import (
	"bufio"
	"encoding/json"
	"io"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/drover/drover"
)

// obj is JSON as a client or a model writes it, which need not fit any type.
type obj = map[string]any

// mcpClient speaks raw JSON-RPC to `drover mcp`, so that tests can also send what no SDK would.
type mcpClient struct {
	t     *testing.T
	cmd   *exec.Cmd
	stdin io.WriteCloser
	// unsolicited gets notifications, and errors that have no id.
	unsolicited chan message

	writeMu sync.Mutex

	mu        sync.Mutex
	replies   map[int]chan message
	toolCalls int
}

type message struct {
	ID     *int            `json:"id"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	Result json.RawMessage `json:"result"`
	Error  *struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
	} `json:"error"`
}

// result is a tool's result.
type result struct {
	drover.Result
	drover.List
	Error   string `json:"error"`
	Refused bool   `json:"-"`
	// Details is the JSON of the fields above.
	Details json.RawMessage `json:"-"`
}

const testSession = "agent:main:test"

// mcp starts a client with these flags, by default for testSession.
func (b *box) mcp(flags ...string) *mcpClient {
	b.t.Helper()
	if len(flags) == 0 {
		flags = []string{"--session", testSession}
	}
	return startMCP(b.t, b.command(append([]string{"mcp"}, flags...)...), "test")
}

func startMCP(t *testing.T, cmd *exec.Cmd, clientName string) *mcpClient {
	t.Helper()
	stdin, err := cmd.StdinPipe()
	must(t, err)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	must(t, cmd.Start())
	m := &mcpClient{t: t, cmd: cmd, stdin: stdin, unsolicited: make(chan message, 1024), replies: map[int]chan message{}}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if stderr.Len() > 0 {
			t.Errorf("drover mcp wrote to stderr:\n%s", stderr.String())
		}
	})
	go m.receive(stdout)
	m.reply(m.send("initialize", obj{"protocolVersion": "2025-11-25", "capabilities": obj{}, "clientInfo": obj{"name": clientName, "version": "1"}}))
	m.write(obj{"method": "notifications/initialized"})
	return m
}

func (m *mcpClient) receive(stdout io.Reader) {
	for lines := json.NewDecoder(bufio.NewReader(stdout)); ; {
		var received message
		if lines.Decode(&received) != nil {
			return
		}
		to := m.unsolicited
		m.mu.Lock()
		if received.ID != nil && m.replies[*received.ID] != nil {
			to = m.replies[*received.ID]
		}
		m.mu.Unlock()
		to <- received
	}
}

func (m *mcpClient) write(members obj) {
	m.t.Helper()
	members["jsonrpc"] = "2.0"
	m.writeMu.Lock()
	defer m.writeMu.Unlock()
	must(m.t, json.NewEncoder(m.stdin).Encode(members))
}

// send sends a request, and returns its id for reply or result.
func (m *mcpClient) send(method string, params obj) int {
	m.t.Helper()
	m.mu.Lock()
	id := len(m.replies) + 1
	m.replies[id] = make(chan message, 1)
	if method == "tools/call" {
		m.toolCalls++
	}
	m.mu.Unlock()
	m.write(obj{"id": id, "method": method, "params": params})
	return id
}

func (m *mcpClient) cancel(id int) {
	m.t.Helper()
	m.write(obj{"method": "notifications/cancelled", "params": obj{"requestId": id}})
}

func (m *mcpClient) reply(id int) message {
	m.t.Helper()
	m.mu.Lock()
	replies := m.replies[id]
	m.mu.Unlock()
	return m.next(replies)
}

func (m *mcpClient) next(messages chan message) message {
	m.t.Helper()
	select {
	case received := <-messages:
		return received
	case <-time.After(2 * patience):
		m.t.Fatal("drover mcp sent nothing")
		return message{}
	}
}

// begin calls a tool without waiting for its result.
func (m *mcpClient) begin(tool string, arguments obj) int {
	m.t.Helper()
	return m.send("tools/call", obj{"name": tool, "arguments": arguments})
}

func (m *mcpClient) result(id int) result {
	m.t.Helper()
	reply := m.reply(id)
	if reply.Error != nil {
		m.t.Fatalf("protocol error: %s", reply.Error.Message)
	}
	var called struct {
		Content []struct{ Text string }
		IsError bool
		Meta    struct {
			Details json.RawMessage `json:"drover/details"`
		} `json:"_meta"`
	}
	must(m.t, json.Unmarshal(reply.Result, &called))
	r := result{Refused: called.IsError, Details: called.Meta.Details}
	must(m.t, json.Unmarshal(r.Details, &r))
	r.Text = called.Content[0].Text
	return r
}

func (m *mcpClient) tool(name string, arguments obj, more ...obj) result {
	m.t.Helper()
	for _, extra := range more {
		for key, value := range extra {
			arguments[key] = value
		}
	}
	return m.result(m.begin(name, arguments))
}

func (m *mcpClient) exec(command string, more ...obj) result {
	m.t.Helper()
	return m.tool("exec", obj{"command": command}, more...)
}

func (m *mcpClient) process(action, id string, more ...obj) result {
	m.t.Helper()
	return m.tool("process", obj{"action": action, "sessionId": id}, more...)
}

// start runs a command in the background, and returns its id.
func (m *mcpClient) start(command string, more ...obj) string {
	m.t.Helper()
	r := m.exec(command, append(more, obj{"background": true})...)
	if r.Status != drover.Running {
		m.t.Fatalf("%s did not start: %s", command, r.Text)
	}
	return r.ID
}

// expect waits until a command's undrained output matches, and drains it.
func (m *mcpClient) expect(id, pattern string) result {
	m.t.Helper()
	r := m.process("wait", id, obj{"until": pattern, "timeout": patience.Milliseconds()})
	if r.Waited != drover.WaitedMatch {
		m.t.Fatalf("%q never came: %s", pattern, r.Text)
	}
	return r
}

// finish waits for a command's ending.
func (m *mcpClient) finish(id string) result {
	m.t.Helper()
	for {
		r := m.process("wait", id, obj{"timeout": patience.Milliseconds()})
		if r.Waited == drover.WaitedExit {
			return r
		} else if r.Waited != drover.WaitedInput {
			m.t.Fatalf("the command did not end: %s", r.Text)
		}
	}
}

// listed returns the rows of process list, by id.
func (m *mcpClient) listed() map[string]drover.Job {
	m.t.Helper()
	rows := map[string]drover.Job{}
	for _, row := range m.tool("process", obj{"action": "list"}).Jobs {
		rows[row.ID] = row
	}
	return rows
}

// isRefusal checks that a call was refused, and that both its text and its details name the cause.
func (r result) isRefusal(t *testing.T, cause ...string) {
	t.Helper()
	if !r.Refused || r.Status != drover.Failed {
		t.Errorf("the call was not refused: %.2000s", r.Text)
		return
	}
	contains(t, r.Text, cause...)
	contains(t, r.Error, cause...)
}

// code is the exit code, or -1 if there is none.
func (r result) code() int {
	if r.ExitCode == nil {
		return -1
	}
	return *r.ExitCode
}
