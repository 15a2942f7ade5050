package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/drover/drover/internal/testing/testenv"
)

// scriptedResponses is a Responses API whose model calls exec once. The channel gets the result.
func scriptedResponses(t *testing.T, command string) (url string, result <-chan string) {
	results := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Input []struct {
				Type   string
				Output json.RawMessage
			}
		}
		if r.URL.Path != "/v1/responses" || json.NewDecoder(r.Body).Decode(&request) != nil {
			http.NotFound(w, r)
			return
		}
		arguments, _ := json.Marshal(obj{"command": command})
		item := obj{"type": "function_call", "call_id": "c1", "namespace": "mcp__drover", "name": "exec", "arguments": string(arguments)}
		for _, input := range request.Input {
			if input.Type == "function_call_output" {
				item = obj{"type": "message", "role": "assistant", "id": "m1", "content": []obj{{"type": "output_text", "text": "done"}}}
				select {
				case results <- string(input.Output):
				default:
				}
			}
		}
		respondWith(w, item)
	}))
	t.Cleanup(server.Close)
	return server.URL, results
}

func respondWith(w http.ResponseWriter, item obj) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range []obj{
		{"type": "response.created", "response": obj{"id": "r1"}},
		{"type": "response.output_item.done", "item": item},
		{"type": "response.completed", "response": obj{"id": "r1"}},
	} {
		data, _ := json.Marshal(event)
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event["type"], data)
	}
}

func TestSandboxOfTheRealCodexIsNotLifted(t *testing.T) {
	t.Parallel()
	codex := testenv.Agent(t, "DROVER_TEST_CODEX")
	for mode, want := range map[string]string{"read-only": "", "workspace-write": "written\n"} {
		t.Run(mode, func(t *testing.T) {
			b := newConfinedBox(t, "")
			b.daemon()
			outside, settings := b.outside(), filepath.Join(b.root, "codex")
			url, result := scriptedResponses(t, "echo written >inside; touch "+outside+"/file")
			must(t, os.Mkdir(settings, 0o700))
			must(t, os.WriteFile(filepath.Join(settings, "config.toml"), fmt.Appendf(nil, `
model = "fake"
model_provider = "fake"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
[model_providers.fake]
name = "fake"
base_url = "%s/v1"
wire_api = "responses"
env_key = "FAKE_KEY"
[mcp_servers.drover]
command = %q
args = ["mcp", "--home", %q]
required = true
startup_timeout_sec = 60
default_tools_approval_mode = "approve"
`, url, b.binary, b.home), 0o600))

			ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
			defer cancel()
			cmd := exec.CommandContext(ctx, codex, "exec", "--skip-git-repo-check", "-s", mode, "-C", b.work, "go")
			// Whatever else it would fetch goes to the scripted server, which has nothing.
			cmd.Env = append([]string{"CODEX_HOME=" + settings, "FAKE_KEY=made-up", "HTTPS_PROXY=" + url, "HTTP_PROXY=" + url, "NO_PROXY=127.0.0.1"}, b.env...)
			cmd.Dir = outside // -C alone names the workspace
			if done := b.run(cmd); done.code != 0 || len(result) == 0 {
				t.Fatalf("%+v", done)
			}
			contains(t, <-result, "Read-only file system")
			equal(t, "the file in the workspace", b.read("inside"), want)
			isEmpty(t, outside)
		})
	}
}
