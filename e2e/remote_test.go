//nolint:bodyclose // the end of a test closes its responses
package e2e

import (
	"bufio"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/drover/drover/internal/api/wire"
)

const getStatus = "POST /v1/daemon.status"

func TestTheListenerFollowsTheConfigurationAtARestart(t *testing.T) {
	b := newLedgerBox(t)
	token := b.token("")
	equal(t, "the URL by default", b.describeDaemon().URL, "")
	equal(t, "the warnings by default", len(b.describeDaemon().Warnings), 0)

	b.configure("{" + onLoopback + "}")
	contains(t, b.cli("status").stderr, "`drover restart` applies it")
	equal(t, "the code of restart", b.cli("restart").code, 0)
	r := b.remote()
	shown := b.cli("status")
	contains(t, shown.stdout, r.url)
	equal(t, "the warnings", shown.stderr, "")
	r.expect(http.StatusOK, r.url, getStatus, "", bearer(token))

	b.configure("{}")
	contains(t, b.cli("status").stderr, "`drover restart` applies it")
	b.stopDaemon()
	equal(t, "the URL at last", b.describeDaemon().URL, "")
}

func TestAListenerThatCannotStartLeavesTheSocketWorking(t *testing.T) {
	b := newLedgerBox(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	b.daemon() // a new home may hold only files that its configuration names
	b.stopDaemon()
	must(t, syscall.Mkfifo(filepath.Join(b.home, "fifo"), 0o600))
	for members, cause := range map[string]string{
		`address: "` + taken.Addr().String() + `"`:               "address already in use",
		`address: "0.0.0.0:0"`:                                   "needs TLS",
		`address: ":0"`:                                          "an IP address and a port",
		`address: "localhost:0", certFile: "c"`:                  "needs both",
		`address: "localhost:0", certFile: "c", keyFile: "k"`:    "no such file",
		`address: "localhost:0", certFile: "fifo", keyFile: "k"`: "not a regular file",
	} {
		b.configure("{listen: {" + members + "}}")
		equal(t, "the output", b.cli("exec", "echo works").stdout, "works\n")
		status := b.cli("status")
		contains(t, status.stderr, "cannot listen on", cause)
		omits(t, status.stdout, "http")
		b.stopDaemon()
	}
	b.configure("{}")
	b.token("")
	for members, cause := range map[string]string{
		`port: 7433`: "listen.port is not a setting",
		`hosts: []`:  "needs an address",
		`address: "localhost:0", hosts: ["a.test:80"]`:   "no port",
		`address: "localhost:0", origins: ["*"]`:         "a scheme and a host",
		`address: "localhost:0", origins: ["http://a/"]`: "no path",
	} {
		b.configure("{listen: {" + members + "}}")
		contains(t, spaced(b.describeDaemon().Warnings...), "nothing listens on TCP", cause)
	}
}

func TestTheListenerSpeaksTLS(t *testing.T) {
	b := newLedgerBox(t)
	roots := b.certify()
	b.configure(`{listen: {address: "127.0.0.1:0", certFile: "cert.pem", keyFile: "key.pem"}}`)
	r, token := b.remote(), b.token("a")
	r.transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	contains(t, r.url, "https://")
	equal(t, "the output", r.exec(`{"command": "echo hi"}`, bearer(token)).Aggregated, "hi\n")
	r.expect(http.StatusUnauthorized, "Bearer", getStatus, "")
	r.url = strings.Replace(r.url, "https", "http", 1)
	r.expect(http.StatusBadRequest, "HTTPS", getStatus, "", bearer(token))
}

func TestTokensAreMadeListedAndRevoked(t *testing.T) {
	b := newRemoteBox(t, onLoopback)
	made := b.cli("token", "create", "--for", "CI", "--label", "nightly")
	token := wire.IssuedToken{Secret: strings.TrimSpace(made.stdout)}
	var list wire.Tokens
	must(t, json.Unmarshal([]byte(b.cli("token", "list", "--json").stdout), &list))
	token.Token = list.Tokens[0]
	contains(t, made.stderr, token.ID, "agent ci")
	contains(t, b.cli("token", "list").stdout, token.ID, "nightly", "agent ci in "+b.work)
	equal(t, "its folder", b.exec(`{"command": "pwd"}`, bearer(token)).Aggregated, b.work+"\n")

	b.stopDaemon()
	for _, path := range []string{b.dir().Database(), b.dir().Log()} {
		content, err := os.ReadFile(path)
		must(t, err)
		equal(t, "the secret is in "+path, strings.Contains(string(content), token.Secret), false)
	}
	b = b.remote()
	b.expect(http.StatusOK, "pid", getStatus, "", bearer(token))
	b.expect(http.StatusUnauthorized, "unknown", getStatus, "", bearer(token)+"x")
	b.expect(http.StatusUnauthorized, "unknown", getStatus, "", "Authorization: Bearer "+token.ID)
	b.expect(http.StatusUnauthorized, "Bearer", getStatus, "", "Authorization: Basic "+token.Secret)
	for _, route := range []string{"GET /v1/openapi.json", "GET /v1/events", "POST /receipt", "POST /mcp", "GET /", "OPTIONS /v1/exec"} {
		b.expect(http.StatusUnauthorized, `"code":"unauthenticated"`, route, "")
	}

	equal(t, "the code without a scope", b.cli("token", "create").code, 2)
	contains(t, b.cli("token", "create", "--for", "*").stderr, "not an agent's id")
	contains(t, b.cli("token", "create", "--for", "a", "--workdir", "missing").stderr, "must exist")
	contains(t, b.cli("token", "revoke", token.Secret).stderr, "give its id")
	equal(t, "the code of revoke", b.cli("token", "revoke", token.ID).code, 0)
	b.expect(http.StatusUnauthorized, "revoked", getStatus, "", bearer(token))
	contains(t, b.cli("token", "revoke", token.ID).stderr, "no token")
}

func TestAnAgentsTokenActsForThatAgentAlone(t *testing.T) {
	b := newRemoteBox(t, onLoopback)
	token := bearer(b.token("a"))
	for _, claim := range []string{"Drover-Agent: b", "Drover-Agent: %20", "Drover-Session: agent:b:x", "Drover-Session: %20AGENT:b:x", "Drover-Session: agent::x"} {
		b.expect(http.StatusForbidden, "only for the agent", getStatus, "", token, claim)
	}
	for _, c := range [][3]string{
		{"A: b", `{}`, "agent:a:dir:"},
		{"Drover-Session: one", `{}`, "agent:a:one"},
		{"Drover-Conversation: agent:b:x", `{}`, "agent:a:conv:agent:b:x"},
		{"Drover-Dir: /", `{"session_id": "agent:b:y", "cwd": "/"}`, "agent:a:conv:agent:b:y"},
	} {
		task := b.ended(b.exec(`{"command": "pwd >where", "background": true, "_caller": `+c[1]+`}`, token, c[0]).ID)
		contains(t, task.OwnerKey, c[2])
		equal(t, "the folder", b.read("where"), b.work+"\n")
		b.write("where", "")
		b.expect(http.StatusForbidden, "operator", "POST /v1/token.list", `{"_caller": `+c[1]+`}`, token, c[0])
	}
	const echo, claimed = `{"command": "echo ${TOKEN-none}"}`, "Drover-Env: VE9LRU49bWluZQ=="
	equal(t, "an agent's variable", b.exec(echo, token, claimed).Aggregated, "none\n")
	equal(t, "the operator's variable", b.exec(echo, bearer(b.token("")), claimed).Aggregated, "mine\n")
}

func TestRevokingATokenEndsWhatItHasInFlight(t *testing.T) {
	b := newRemoteBox(t, onLoopback)
	token, other := b.token("a"), b.token("a")
	background := b.exec(`{"command": "sleep 600", "background": true}`, bearer(token)).ID
	streams := []*http.Response{
		b.open("GET /v1/events", "", bearer(token)),
		b.open("POST /v1/exec.run", `{"command": "echo $$ >unread; head -c 20000000 /dev/zero; echo $$ >flooded; sleep 600"}`, bearer(token)),
	}
	spared := bufio.NewReader(b.open("GET /v1/events", "", bearer(other)).Body)
	unread := b.pidIn("unread")
	b.pidIn("flooded")
	waiting, status := b.request("POST /v1/exec", `{"command": "echo $$ >pid; sleep 600", "yieldMs": 120000}`, bearer(token)), make(chan int, 1)
	go func() {
		defer close(status)
		if response, err := b.transport.RoundTrip(waiting); err == nil {
			status <- response.StatusCode
			response.Body.Close()
		}
	}()
	foreground := b.pidIn("pid")

	b.revoke(token)
	equal(t, "the status of the waiting call", <-status, http.StatusUnauthorized)
	awaitGone(t, foreground)
	awaitGone(t, unread)
	later := b.spawn("agent:a:main", "true")
	for _, stream := range streams {
		text, err := io.ReadAll(stream.Body)
		equal(t, "the stream is cut off", errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET), true)
		omits(t, string(text), later)
	}
	for seen := false; !seen; {
		line, err := spared.ReadString('\n')
		must(t, err)
		seen = strings.Contains(line, later)
	}
	equal(t, "the background command has ended", b.task(background).Status.Ended(), false)
}

func TestHostAndOriginAreChecked(t *testing.T) {
	b := newRemoteBox(t, `listen: {address: "127.0.0.1:0", hosts: ["Build.test"], origins: ["https://app.test"]}`)
	token := bearer(b.token(""))
	for _, header := range []string{"Host: localhost:1", "Host: [::1]:1", "Host: build.TEST", "Origin: https://app.test"} {
		b.expect(http.StatusOK, "pid", getStatus, "", token, header)
	}
	for _, route := range []string{getStatus, "POST /mcp"} {
		b.expect(http.StatusForbidden, "listen.hosts", route, "", token, "Host: localhost.other.test")
		for _, origin := range []string{"null", "http://app.test", "https://app.test:1", b.url} {
			b.expect(http.StatusForbidden, "listen.origins", route, "", token, "Origin: "+origin)
		}
	}
	for origin, allowed := range map[string]string{"https://app.test": "https://app.test", "https://other.test": ""} {
		preflight := b.open("OPTIONS /v1/exec", "", "Origin: "+origin, "Access-Control-Request-Method: POST")
		equal(t, "the preflight's origin", preflight.Header.Get("Access-Control-Allow-Origin"), allowed)
		equal(t, "the preflight passes", preflight.StatusCode == http.StatusNoContent, allowed != "")
	}
}

func TestTheListenerLimitsSizeAndRate(t *testing.T) {
	b := newRemoteBox(t, onLoopback)
	token, other := bearer(b.token("a")), bearer(b.token("a"))
	for rest, want := range map[string]string{
		"Content-Length: 40000000\r\n\r\n":                     "32 MiB",
		"Filler: " + strings.Repeat("x", 140<<10) + "\r\n\r\n": "431",
	} {
		conn := b.dial()
		fmt.Fprintf(conn, "POST /mcp HTTP/1.1\r\nHost: localhost\r\n%s\r\n%s", token, rest)
		answer, _ := io.ReadAll(conn) // the unread part may reset it
		contains(t, string(answer), want)
	}

	passes := 0
	for status := 0; status != http.StatusTooManyRequests; passes++ {
		if status, _ = b.do(getStatus, "", "Authorization: Bearer wrong"); passes > 2000 {
			t.Fatal("failures are not limited")
		}
	}
	equal(t, "the first failures are told why", passes > 20, true)

	// The requests are sent ahead of their answers, so that the test's own pace does not count.
	conn := b.dial()
	go io.WriteString(conn, strings.Repeat("GET / HTTP/1.1\r\nHost: localhost\r\n"+token+"\r\n\r\n", 20_000)) //nolint:errcheck // the daemon hangs up
	answers, _ := io.ReadAll(conn)
	if served := strings.Count(string(answers), "HTTP/1.1 404"); served < 100 || served == 20_000 {
		t.Errorf("%d requests were served", served)
	}
	b.expect(http.StatusOK, "pid", getStatus, "", other)
}

func TestTheListenerLimitsConnections(t *testing.T) {
	b := newRemoteBox(t, onLoopback)
	tokens := []string{bearer(b.token("a")), bearer(b.token("a"))}
	oldest := b.dial()
	for range 256 {
		b.dial()
	}
	b.expect(http.StatusOK, "pid", getStatus, "", tokens[0])
	_, err := oldest.Read(make([]byte, 1))
	equal(t, "the oldest stranger is gone", errors.Is(err, io.EOF), true)

	var last net.Conn
	for i := range 1024 { // with the one above, that is one too many
		conn := b.dial()
		fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: localhost\r\n%s\r\n\r\n", tokens[i%2])
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		must(t, err)
		if equal(t, "it is one too many", response.StatusCode == http.StatusTooManyRequests, i == 1023); i < 1023 {
			last = conn
		}
	}
	equal(t, "the output on the socket", b.cli("exec", "echo works").stdout, "works\n")
	last.Close()
	b.transport = &http.Transport{DisableKeepAlives: true}
	eventually(t, "room for a connection", func() bool { return b.open(getStatus, "", tokens[0]).StatusCode == http.StatusOK })
}

func TestTheOpenAPIDocumentHasTheEventsAndTheBearerScheme(t *testing.T) {
	b := newRemoteBox(t, onLoopback)
	var document struct {
		Security   json.RawMessage
		Components struct {
			SecuritySchemes map[string]struct{ Type, Scheme string }
		}
		Paths map[string]struct{ Get, Post json.RawMessage }
	}
	_, text := b.do("GET /v1/openapi.json", "", bearer(b.token("a")))
	must(t, json.Unmarshal([]byte(text), &document))
	equal(t, "the security", string(document.Security), `[{"bearer":[]}]`)
	equal(t, "the scheme", fmt.Sprint(document.Components.SecuritySchemes["bearer"]), "{http bearer}")
	events := document.Paths["/v1/events"]
	contains(t, string(events.Get), "text/event-stream", "Last-Event-ID", `"notice"`)
	omits(t, string(events.Get), "requestBody")
	equal(t, "the POST of events", len(events.Post), 0)
}

func TestNoTokenOutlivesItsDatabase(t *testing.T) {
	b := newRemoteBox(t, onLoopback)
	token := b.token("")
	events := b.open("GET /v1/events", "", bearer(token))
	b.alterDatabase(`UPDATE tokens SET body = '{'`)
	b.expect(http.StatusOK, "pid", getStatus, "", bearer(token))
	equal(t, "the tokens that are listed", strings.Count(b.cli("token", "list").stdout, "operator"), 0)
	_, err := io.ReadAll(events.Body)
	equal(t, "the stream is cut off", errors.Is(err, io.ErrUnexpectedEOF), true)
	b.expect(http.StatusUnauthorized, "unknown", getStatus, "", bearer(token))
}
