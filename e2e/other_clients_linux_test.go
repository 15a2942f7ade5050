package e2e

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover/drover/internal/client/edit"
	"github.com/drover/drover/internal/testing/fakemodel"
	"github.com/drover/drover/internal/testing/testenv"
)

// realClient is Gemini CLI, OpenCode or OpenClaw on a scripted model.
type realClient struct {
	*box
	model *fakemodel.Server
	// argv starts it. It is not on PATH, which spares `drover install` a slow start of it.
	argv []string
}

func newRealClient(t *testing.T, variables ...string) *realClient {
	c := &realClient{box: newBox(t)}
	for _, variable := range variables {
		c.argv = append(c.argv, testenv.Agent(t, variable))
	}
	c.model = fakemodel.Start(t)
	c.withPath("bash", "sh", "cat", "env", "rm", "touch", "uname", "ps")
	c.env = slices.Concat(c.env, loopbackOnly(c.model.URL), []string{"TMPDIR=" + c.root})
	c.write("precious", "kept")
	return c
}

// set changes one value in a file of settings in the user's home.
func (c *realClient) set(file, path string, value any) {
	c.t.Helper()
	document := edit.JSON(c.readAtHome(file))
	document.Set(path, value)
	text, err := document.Text()
	must(c.t, err)
	c.writeAtHome(file, text)
}

// turn runs the client with a last argument that has the model make some calls, and returns their results.
func (c *realClient) turn(args []string, calls ...string) (results []string) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), 3*patience)
	defer cancel()
	before := len(c.model.Requests())
	script := "go\n" + strings.Join(calls, "") + "@@say done\n"
	cmd := exec.CommandContext(ctx, c.argv[0], slices.Concat(c.argv[1:], args)...)
	if args[len(args)-1] == "--message" {
		cmd.Args = append(cmd.Args, script)
	} else {
		cmd.Stdin = strings.NewReader(script)
	}
	cmd.Env, cmd.Dir, cmd.WaitDelay = append(slices.Clone(c.env), "PWD="+c.work), c.work, time.Second
	done := c.run(cmd)
	for _, request := range c.model.Requests()[before:] {
		all, _ := json.Marshal(request.Messages)
		omits(c.t, string(all), "_plugin")
		if found := toolResults(request); len(found) > len(results) {
			results = found
		}
	}
	if len(results) != len(calls) {
		c.t.Fatalf("%d calls had the results %q: %+v", len(calls), results, done)
	}
	return results
}

func toolResults(request fakemodel.Request) (results []string) {
	for _, message := range request.Messages {
		for _, block := range message.Content {
			if block.Type == "tool_result" {
				text, _ := json.Marshal(block.Content)
				results = append(results, string(text))
			}
		}
	}
	return results
}

func TestTheRealGeminiIsHeldByItsOwnRules(t *testing.T) {
	c := newRealClient(t, "DROVER_TEST_NODE", "DROVER_TEST_GEMINI")
	c.env = append(c.env, "GEMINI_API_KEY=made-up", "GOOGLE_GEMINI_BASE_URL="+c.model.URL,
		"GEMINI_CLI_TRUST_WORKSPACE=true", "GEMINI_CLI_NO_RELAUNCH=true")
	c.writeAtHome(".gemini/settings.json", `{
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "privacy": {"usageStatisticsEnabled": false},
  "tools": {"useRipgrep": false}
}`)
	c.install("install", "gemini", "--trust")
	c.writeAtHome(".gemini/policies/mine.toml", `
[[rule]]
toolName = "run_shell_command"
commandPrefix = "rm"
decision = "deny"
priority = 100

[[rule]]
toolName = "run_shell_command"
commandRegex = "touch .*asked"
decision = "ask_user"
priority = 100
`)
	c.set(".gemini/settings.json", "hooks.BeforeTool", []obj{{"matcher": "run_shell_command", "hooks": []obj{{
		"type": "command", "command": `case $(cat) in *guarded*) echo not that >&2; exit 2;; esac`,
	}}}})
	own := func(command string) string { return fakemodel.Use("run_shell_command", obj{"command": command}) }
	ours := func(command string) string {
		return fakemodel.Use("mcp_drover_exec", obj{"command": command, "wait_for_previous": true})
	}
	results := c.turn([]string{"--model", "gemini-2.5-flash", "--approval-mode", "yolo"},
		ours("echo in-$PWD"), own("touch allowed"),
		ours("true && rm precious"), own("true && rm precious"),
		ours("touch asked"), own("touch asked"),
		ours("touch guarded"), own("touch guarded"))
	contains(t, results[0], "in-"+c.work)
	contains(t, results[2], "denies", "mine.toml")
	contains(t, results[4], "wants a prompt")
	contains(t, results[6], "not that")
	c.hasFiles("allowed", "precious")
}

func (c *realClient) hasFiles(want ...string) {
	c.t.Helper()
	entries, err := os.ReadDir(c.work)
	must(c.t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	equal(c.t, "the files in the project", strings.Join(names, " "), strings.Join(want, " "))
}

func TestTheRealOpenCodeIsHeldByItsOwnRules(t *testing.T) {
	const settings = ".config/opencode/opencode.json"
	c := newRealClient(t, "DROVER_TEST_OPENCODE")
	c.env = append(c.env, "OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_AUTOUPDATE=1",
		"OPENCODE_DISABLE_DEFAULT_PLUGINS=1", "npm_config_offline=true")
	c.writeAtHome(settings, `{"model": "scripted/fake"}`)
	c.set(settings, "provider.scripted", obj{
		"npm": "@ai-sdk/anthropic", "models": obj{"fake": obj{}},
		"options": obj{"baseURL": c.model.URL + "/v1", "apiKey": "made-up"},
	})
	c.install("install", "opencode", "--trust")
	c.set(settings, "permission.bash", obj{"rm *": "deny", "touch asked": "ask"})
	c.writeAtHome(".config/opencode/agents/talker.md", "---\nmode: primary\npermission:\n  bash: deny\n---\nTalk.\n")
	ours := func(command string) string { return fakemodel.Use("drover_exec", obj{"command": command}) }
	run := []string{"run", "--title", "test"}

	results := c.turn(run,
		ours("echo in-$PWD"),
		ours("true && rm precious"), fakemodel.Use("bash", obj{"command": "true && rm precious"}),
		ours("touch asked"), ours("touch /etc/outside-the-project/file"))
	contains(t, results[0], "in-"+c.work)
	contains(t, results[1], "denies", "rm *")
	contains(t, results[3], "wants a prompt")
	contains(t, results[4], "external_directory")

	contains(t, c.turn(append(run, "--agent", "talker"), ours("touch talked"))[0], "has no shell")
	contains(t, c.turn(append(run, "--pure"), ours("rm precious"))[0], "plugin did not see")
	c.hasFiles("precious")
}

func TestTheRealOpenClawIsHeldByItsOwnRules(t *testing.T) {
	t.Parallel()
	const settings = ".openclaw/openclaw.json"
	for name, test := range map[string]struct {
		tools   obj
		refusal string
	}{
		"no rule":  {obj{"profile": "coding"}, ""},
		"no shell": {obj{"profile": "messaging"}, "has no shell"},
		"denied":   {obj{"exec": obj{"mode": "deny"}}, "denies commands"},
		"asked":    {obj{"exec": obj{"mode": "ask"}}, "approval"}, // nobody is there to answer
	} {
		t.Run(name, func(t *testing.T) {
			c := newRealClient(t, "DROVER_TEST_OPENCLAW_NODE", "DROVER_TEST_OPENCLAW")
			workspace := filepath.Join(c.root, "workspace")
			c.writeAtHome(settings, `{plugins: {allow: ["drover"], slots: {memory: "none"}}}`)
			c.set(settings, "models.providers.scripted", obj{
				"baseUrl": c.model.URL, "apiKey": "made-up", "api": "anthropic-messages",
				"models": []obj{{"id": "fake", "name": "fake"}},
			})
			c.set(settings, "agents.defaults", obj{"model": "scripted/fake", "workspace": workspace, "skipBootstrap": true})
			c.install("install", "openclaw", "--trust")
			c.set(settings, "tools", test.tools)

			command := "echo in-$PWD; rm " + filepath.Join(c.work, "precious")
			call := fakemodel.Use("tool_call", obj{"id": "drover__exec", "args": obj{"command": command}})
			result := c.turn([]string{"agent", "--local", "--session-id", "chat", "--message"}, call)[0]
			if test.refusal == "" {
				contains(t, result, "in-"+workspace)
				c.hasFiles()
			} else {
				contains(t, result, test.refusal)
				c.hasFiles("precious")
			}
		})
	}
}
