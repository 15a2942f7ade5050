package e2e

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/drover/drover"
)

// plainHTTP is a caller that knows only the socket, as curl would.
type plainHTTP struct {
	t      *testing.T
	client http.Client
	// env is sent by default, or commands would get this process's HOME.
	env []string
}

func (b *box) plainHTTP() *plainHTTP {
	b.t.Helper()
	b.daemon()
	var status drover.Daemon
	must(b.t, json.Unmarshal([]byte(b.cli("status", "--json").stdout), &status))
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", status.Socket) }}
	b.t.Cleanup(transport.CloseIdleConnections)
	return &plainHTTP{b.t, http.Client{Transport: transport, Timeout: patience}, b.env}
}

// do takes a request such as "POST /v1/exec", and headers such as "Name: value".
func (h *plainHTTP) do(route, body string, headers ...string) (status int, answer string) {
	h.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(h.t.Context(), method, "http://localhost"+path, strings.NewReader(body))
	must(h.t, err)
	request.Header.Set("Drover-Env", base64.StdEncoding.EncodeToString([]byte(strings.Join(h.env, "\x00"))))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := h.client.Do(request)
	must(h.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(h.t, err)
	return response.StatusCode, string(text)
}

func (h *plainHTTP) tool(name, body string, headers ...string) result {
	h.t.Helper()
	status, text := h.do("POST /v1/"+name, body, headers...)
	equal(h.t, "the HTTP status", status, http.StatusOK)
	var answer struct{ Details result }
	must(h.t, json.Unmarshal([]byte(text), &answer))
	return answer.Details
}

func TestAPlainHTTPCallerDescribesItselfInHeaders(t *testing.T) {
	b := newBox(t)
	h := b.plainHTTP()
	const body = `{"command": "echo ${TOKEN-none} $PWD; umask"}`
	equal(t, "the defaults", h.tool("exec", body).Aggregated, "none "+b.root+"/home\n0022\n")
	equal(t, "the headers' values", h.tool("exec", body, "Drover-Dir: /", "Drover-Umask: 027", "Drover-Env: VE9LRU49bWluZQ==").Aggregated, "mine /\n0027\n")
}

func TestAnHTTPCallerIsTheOperatorUnlessItNamesASession(t *testing.T) {
	h := newBox(t).plainHTTP()
	h.tool("exec", `{"command": "sleep 600", "background": true}`, "Drover-Session: agent:a:one")
	const list = `{"action": "list"}`
	equal(t, "the owner", h.tool("process", list).Jobs[0].Owner, "agent:a:one")
	equal(t, "another agent's sessions", len(h.tool("process", list, "Drover-Session: agent:b:one").Jobs), 0)
}

func TestACallRepeatedWithItsIDRunsOnce(t *testing.T) {
	h := newBox(t).plainHTTP()
	const body = `{"command": "cat", "background": true}`
	id := h.tool("exec", body, "Drover-Call: start").ID
	equal(t, "the id of the repeat", h.tool("exec", body, "Drover-Call: start").ID, id)
	for range 2 {
		h.tool("process", `{"action": "write", "data": "once", "eof": true, "sessionId": "`+id+`"}`, "Drover-Call: type")
	}
	h.do("POST /v1/exec.wait", `{"sessionIds": "`+id+`"}`)
	equal(t, "the output", h.tool("process", `{"action": "poll", "sessionId": "`+id+`"}`).Output, "once")
}

func TestHTTPRefusals(t *testing.T) {
	h := newBox(t).plainHTTP()
	for _, c := range []struct {
		route, body, header string
		status              int
		cause               string
	}{
		{"POST /v1/exec", `{"command":`, "A: b", http.StatusBadRequest, "not JSON"},
		{"POST /v1/exec", `{"command": "true", "nope": 1}`, "A: b", http.StatusBadRequest, "nope"},
		{"POST /v1/exec", `{"command": "true"}`, "Drover-Umask: 9", http.StatusBadRequest, "Drover-Umask"},
		{"POST /v1/exec", `{"command": "true"}`, "Drover-Dir: relative", http.StatusBadRequest, "absolute"},
		{"POST /v1/exec", strings.Repeat(" ", 32<<20+1), "A: b", http.StatusBadRequest, "32 MiB"},
		{"POST /v1/process", `{"action": "poll", "sessionId": "x"}`, "A: b", http.StatusNotFound, "no session"},
		{"POST /v1/nope", "", "A: b", http.StatusNotFound, "exec, process"},
		{"GET /v1/exec", "", "A: b", http.StatusNotFound, "openapi.json"},
		{"POST /v1/daemon.stop", "", "Drover-Agent: a", http.StatusForbidden, "operator"},
	} {
		status, text := h.do(c.route, c.body, c.header)
		equal(t, "the status for "+c.cause, status, c.status)
		contains(t, text, c.cause, `"status":"failed"`)
	}
}

func TestAnswersFitTheOpenAPIDocument(t *testing.T) {
	h := newBox(t).plainHTTP()
	type content struct {
		Content map[string]struct{ Schema *jsonschema.Schema }
	}
	var document struct {
		OpenAPI string
		Paths   map[string]struct {
			Post struct {
				RequestBody content
				Responses   map[string]content
			}
		}
	}
	_, text := h.do("GET /v1/openapi.json", "")
	must(t, json.Unmarshal([]byte(text), &document))
	equal(t, "the version", document.OpenAPI, "3.1.0")
	check := func(what string, described content, text string) {
		t.Helper()
		equal(t, what+": the media types", len(described.Content), 1)
		for _, media := range described.Content {
			schema, err := media.Schema.Resolve(nil)
			must(t, err)
			equal(t, what+": a string fits", schema.Validate("text") == nil, false)
			for line := range strings.Lines(text) {
				var value any
				must(t, json.Unmarshal([]byte(line), &value))
				if err := schema.Validate(value); err != nil {
					t.Errorf("%s: %s does not fit: %v", what, line, err)
				}
			}
		}
	}

	id := h.tool("exec", `{"command": "echo hi; cat", "background": true}`).ID
	for _, c := range [][3]string{
		{"exec", `{"command": "kill $$", "env": {"A": "b"}}`, "200"},
		{"exec", `{"command": "true", "workdir": "missing"}`, "default"},
		{"process", `{"action": "list"}`, "200"},
		{"exec.input", `{"sessionId": "ID", "data": "AAE=", "eof": true}`, "200"},
		{"exec.wait", `{"sessionIds": ["ID"]}`, "200"},
		{"exec.output", `{"sessionId": "ID"}`, "200"},
		{"process", `{"action": "poll", "sessionId": "ID"}`, "200"},
		{"exec.run", `{"command": "echo hi"}`, "200"},
		{"tools.list", `{}`, "200"},
		{"daemon.status", `{}`, "200"},
	} {
		name, body, response := c[0], strings.ReplaceAll(c[1], `"ID"`, `"`+id+`"`), c[2]
		operation := document.Paths["/v1/"+name].Post
		status, answer := h.do("POST /v1/"+name, body)
		equal(t, name+" succeeds", status == http.StatusOK, response == "200")
		check(name+"'s request", operation.RequestBody, body)
		check(name+"'s answer", operation.Responses[response], answer)
	}
}
