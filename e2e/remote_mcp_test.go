//nolint:bodyclose // the end of a test closes its responses
package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/testing/fakemodel"
	"github.com/drover/drover/internal/testing/testenv"
)

const oldMCP, newMCP = "2025-11-25", "2026-07-28"

type withToken struct {
	next   http.RoundTripper
	secret string
}

func (w withToken) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+w.secret)
	request.Header.Set("Drover-Session", "remote")
	return w.next.RoundTrip(request)
}

// sdkClient connects the official SDK's client, for the session "remote".
func (b *remoteBox) sdkClient(version string, token wire.IssuedToken, options *mcp.ClientOptions) *mcp.ClientSession {
	b.t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, options).Connect(b.ctx(),
		&mcp.StreamableClientTransport{Endpoint: b.url + "/mcp", HTTPClient: &http.Client{Transport: withToken{b.transport, token.Secret}}},
		&mcp.ClientSessionOptions{ProtocolVersion: version})
	must(b.t, err)
	b.t.Cleanup(func() { session.Close() })
	equal(b.t, "the version", session.InitializeResult().ProtocolVersion, version)
	return session
}

func (b *remoteBox) sdkCall(session *mcp.ClientSession, tool string, arguments obj) string {
	b.t.Helper()
	answer, err := session.CallTool(b.ctx(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
	must(b.t, err)
	return answer.Content[0].(*mcp.TextContent).Text
}

func onBothVersions(t *testing.T, members string, test func(t *testing.T, b *remoteBox, version string)) {
	t.Parallel()
	for _, version := range []string{oldMCP, newMCP} {
		t.Run(version, func(t *testing.T) { test(t, newRemoteBox(t, onLoopback+", "+members), version) })
	}
}

func TestMCPOverHTTPOffersTheToolsAndIsNeverTheOperator(t *testing.T) {
	onBothVersions(t, "", func(t *testing.T, b *remoteBox, version string) {
		foreign := b.spawn("agent:other:main", "sleep 600")
		for _, agent := range []string{"a", ""} {
			session := b.sdkClient(version, b.token(agent), nil)
			list, err := session.ListTools(b.ctx(), nil)
			must(t, err)
			equal(t, "the first tools", list.Tools[0].Name+" "+list.Tools[1].Name, "exec process")
			contains(t, b.sdkCall(session, "exec", obj{"command": "echo $((6*7))"}), "42")
			contains(t, b.sdkCall(session, "process", obj{"action": "kill", "sessionId": foreign}), "no session")
			_, err = session.CallTool(b.ctx(), &mcp.CallToolParams{Name: "token.list"})
			contains(t, fmt.Sprint(err), "unknown tool")
		}
	})
}

func TestMCPOverHTTPReportsProgressAndCancels(t *testing.T) {
	onBothVersions(t, "", func(t *testing.T, b *remoteBox, version string) {
		progress, token := make(chan struct{}, 100), b.token("a")
		session := b.sdkClient(version, token, &mcp.ClientOptions{
			ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { progress <- struct{}{} },
		})
		for _, file := range []string{"cancelled", "revoked"} {
			ctx, cancel := context.WithCancel(b.ctx())
			defer cancel()
			call := &mcp.CallToolParams{Name: "exec", Arguments: obj{"command": "echo $$ >" + file + "; sleep 600", "yieldMs": 120_000}}
			call.SetProgressToken(file)
			failed := make(chan error, 1)
			go func() {
				_, err := session.CallTool(ctx, call)
				failed <- err
			}()
			command := b.pidIn(file)
			eventually(t, "progress", func() bool { return len(progress) > 0 })
			if file == "cancelled" {
				cancel()
			} else {
				b.revoke(token)
			}
			equal(t, "the call fails", <-failed != nil, true)
			awaitGone(t, command)
		}
	})
}

func TestMCPOverHTTPAcknowledgesTheNoticesThatItDelivers(t *testing.T) {
	onBothVersions(t, "", func(t *testing.T, b *remoteBox, version string) {
		session := b.sdkClient(version, b.token("a"), nil)
		hold, release := b.hold()
		b.sdkCall(session, "exec", obj{"command": hold + "; echo $((6*7))news", "background": true})
		release()
		eventually(t, "the notice", func() bool { return len(b.inbox()) == 1 })
		contains(t, b.sdkCall(session, "exec", obj{"command": "true"}), "42news")
		b.awaitEmptyInbox()
		omits(t, b.sdkCall(session, "exec", obj{"command": "true"}), "42news")
	})
}

func TestMCPOverHTTPLeavesApprovalsToTheOperator(t *testing.T) {
	onBothVersions(t, `tools: {exec: {ask: "always"}}`, func(t *testing.T, b *remoteBox, version string) {
		for _, agent := range []string{"a", ""} {
			session := b.sdkClient(version, b.token(agent), &mcp.ClientOptions{
				ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
					return &mcp.ElicitResult{Action: "accept", Content: obj{"decision": "allow-once"}}, nil
				},
			})
			b.sdkCall(session, "exec", obj{"command": "echo >ran", "yieldMs": 10})
		}
		waiting, err := b.op.Approvals(b.ctx())
		must(t, err)
		equal(t, "the approvals that wait", len(waiting), 2)
		equal(t, "the file", b.read("ran"), "")
	})
}

// A client that asks for no progress, and cancels without hanging up.
func TestAnOldMCPCallGetsHeadersWhileItWaitsAndUsesUpNothingIfCancelled(t *testing.T) {
	b := newRemoteBox(t, onLoopback)
	token := bearer(b.token("a"))
	headers := []string{token, "Content-Type: application/json", "Accept: application/json, text/event-stream", "Drover-Session: remote"}
	id := b.exec(`{"command": "echo $((6*7))news; sleep 600", "background": true}`, headers...).ID
	greeting := b.open("POST /mcp", `{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}}`, headers...)
	headers = append(headers, "Mcp-Session-Id: "+greeting.Header.Get("Mcp-Session-Id"))
	b.expect(http.StatusAccepted, "", "POST /mcp", `{"jsonrpc": "2.0", "method": "notifications/initialized"}`, headers...)
	call := func(n int, arguments string) string {
		return fmt.Sprintf(`{"jsonrpc": "2.0", "id": %d, "method": "tools/call", "params": {"name": "process", "arguments": {"sessionId": %q, %s}}}`, n, id, arguments)
	}

	waiting := b.open("POST /mcp", call(2, `"action": "wait", "timeout": 600000`), headers...)
	equal(t, "the type", waiting.Header.Get("Content-Type"), "text/event-stream")
	const cancel = `{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 2}}`
	b.expect(http.StatusNotFound, "session not found", "POST /mcp", cancel, append(headers, bearer(b.token("a")))...)
	b.expect(http.StatusAccepted, "", "POST /mcp", cancel, headers...)
	lines := bufio.NewScanner(waiting.Body)
	for lines.Scan() {
	}
	must(t, lines.Err())
	b.expect(http.StatusOK, "42news", "POST /mcp", call(3, `"action": "wait", "until": "news"`), headers...)

	batch := "[" + call(4, `"action": "poll"`) + "," + call(6, `"action": "log"`) + "]"
	b.expect(http.StatusOK, `"id":4`, "POST /mcp", batch, headers...)
	b.expect(http.StatusOK, `"id":6`, "POST /mcp", batch, headers...)
	b.expect(http.StatusBadRequest, "batching", "POST /mcp", batch, append(headers, "Mcp-Protocol-Version: 2025-06-18")...)
	b.expect(http.StatusBadRequest, "from 1 to 4096", "POST /mcp", "[]", headers...)

	b.expect(http.StatusOK, `"cron"`, "POST /mcp", `{"jsonrpc": "2.0", "id": 7, "method": "tools/list"}`, headers...)
	settings, err := os.ReadFile(filepath.Join(b.home, "config.json5"))
	must(t, err)
	b.configure(strings.Replace(string(settings), "{", `{tools: {deny: ["cron"]}, `, 1))
	b.expect(http.StatusOK, "notifications/tools/list_changed", "POST /mcp", call(8, `"action": "poll"`), headers...)
	b.expect(http.StatusBadRequest, "malformed", "POST /mcp", "{", headers...)
	b.expect(http.StatusMethodNotAllowed, "POST", "GET /mcp", "", headers...)
	b.expect(http.StatusNoContent, "", "DELETE /mcp", "", headers...)
	b.expect(http.StatusNotFound, "session not found", "POST /mcp", call(5, `"action": "poll"`), headers...)
}

func TestClaudeCodeUsesMCPOverHTTP(t *testing.T) {
	program := testenv.Agent(t, "DROVER_TEST_CLAUDE")
	b := newRemoteBox(t, onLoopback)
	servers, err := json.Marshal(obj{"mcpServers": obj{"drover": obj{"type": "http", "url": b.url + "/mcp", "headers": obj{"Authorization": "Bearer ${DROVER_TOKEN}"}}}})
	must(t, err)
	script := fakemodel.Use("mcp__drover__exec", obj{"command": "sleep 0.1; echo $((6*7))news", "background": true}) +
		fakemodel.Use("mcp__drover__exec", obj{"command": "sleep 3; echo $((6*7))slow"}) // past progress and a comment
	cli := exec.CommandContext(b.ctx(), program, "-p", "--strict-mcp-config", "--mcp-config", string(servers), "--allowedTools", "mcp__drover__*")
	cli.Dir, cli.Stdin = b.work, strings.NewReader(script)
	cli.Env = append(fakemodel.Start(t).Env(), "HOME="+b.root+"/home", "TMPDIR="+b.root, "PATH=/usr/bin:/bin",
		"ANTHROPIC_API_KEY="+madeUpKey, "DROVER_TOKEN="+b.token("a").Secret)
	answer := b.run(cli)
	contains(t, answer.stdout+answer.stderr, "RESULT:", "42slow")
	page, err := b.op.Tasks(b.ctx(), drover.TaskFilter{})
	must(t, err)
	equal(t, "the tasks", len(page.Tasks), 1)
	contains(t, page.Tasks[0].OwnerKey, "agent:a:")
}
