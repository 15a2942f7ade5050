package fakemodel_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/drover/drover/internal/testing/fakemodel"
)

// The tests of package claude hold the streamed form and the directives to the real CLI.
func TestWholeRepliesAndBadScripts(t *testing.T) {
	server := fakemodel.Start(t)
	for _, c := range []struct {
		script string
		status int
		want   string
	}{
		{"no directive", 200, `"content":[{"type":"text","text":"ok"}],"stop_reason":"end_turn"`},
		{"walnut\n@@prompt", 200, `"text":"walnut\n@@prompt"`},
		{"@@tool Read\n@@say later", 200, `"name":"Read","input":{}}],"stop_reason":"tool_use"`},
		{"@@say never\n@@http 429", 429, "rate_limit_error"},
		{"@@exit 1", 400, "unknown directive @@exit"},
		{"@@tool Bash {", 400, "cannot follow @@tool"},
		{"@@big -1", 400, "cannot follow @@big"},
	} {
		request, err := json.Marshal(fakemodel.Request{Messages: []fakemodel.Message{{Role: "user", Content: fakemodel.Text(c.script)}}})
		if err != nil {
			t.Fatal(err)
		}
		response, err := http.Post(server.URL+"/v1/messages", "application/json", bytes.NewReader(request))
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		if err != nil || response.StatusCode != c.status || !strings.Contains(string(body), c.want) {
			t.Errorf("%q: got %d %s and the error %v, want %d %s", c.script, response.StatusCode, body, err, c.status, c.want)
		}
	}
	if got := len(server.Requests()); got != 7 {
		t.Errorf("%d requests were noted, want 7", got)
	}
}
