package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/sys/proctree"
	"github.com/drover/drover/internal/testing/fakeacp"
	"github.com/drover/drover/internal/testing/fakemodel"
	"github.com/drover/drover/internal/testing/testenv"
)

func init() { fakeacp.Main() }

// acpBox is a box whose default runtime, "acp", obeys the scripts of package fakemodel.
// Its methods that take no session are about the session "s".
type acpBox struct {
	*hostedBox
	args []string
}

// newACPBox hosts the fake agent, with these traits.
func newACPBox(t *testing.T, traits ...string) *acpBox {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	return newBox(t).hostACP(self, append([]string{fakeacp.Flag}, traits...))
}

// newRealACPBox hosts the claude-agent-acp that DROVER_TEST_ACP names, on a scripted model.
func newRealACPBox(t *testing.T) *acpBox {
	t.Helper()
	program := testenv.Agent(t, "DROVER_TEST_ACP")
	testenv.Need(t, "node")
	b := newBox(t)
	b.env = append(append(b.env, "ANTHROPIC_API_KEY="+madeUpKey), fakemodel.Start(t).Env()...)
	return b.hostACP(program, []string{})
}

func (b *box) hostACP(program string, args []string) *acpBox {
	b.t.Helper()
	b.env = append(b.env, "TMPDIR="+b.root)
	a := &acpBox{&hostedBox{ledgerBox: b.withLedger(), program: program}, args}
	a.reconfigure("")
	return a
}

// reconfigure sets further members of the configuration, such as `tools: {}`.
func (b *acpBox) reconfigure(extraConfig string) {
	b.t.Helper()
	env := obj{}
	for _, variable := range b.env {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	runtime, err := json.Marshal(obj{"kind": "acp", "command": b.program, "args": b.args, "env": env})
	must(b.t, err)
	b.configure(fmt.Sprintf(`{runtimes: {acp: %s}, agents: {defaults: {runtime: "acp"}}, %s}`, runtime, extraConfig))
}

// heard returns all that the fake agents have been sent.
func (b *acpBox) heard() string {
	log, _ := os.ReadFile(filepath.Join(b.root, "home", fakeacp.Log)) // there is none until one has started
	return string(log)
}

// agentProcess runs a turn, and returns the fake agent's process.
func (b *acpBox) agentProcess() proctree.ID {
	b.t.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(b.say("s", "@@pid\n@@say")))
	must(b.t, err)
	id, err := proctree.Identify(pid)
	must(b.t, err)
	return id
}

func (b *acpBox) awaitNoAgents() {
	b.t.Helper()
	eventually(b.t, "every agent to be stopped and cleared away", func() bool { return len(b.folders()) == 0 })
}

// errorOf runs a turn, which must fail.
func (b *acpBox) errorOf(script string) string {
	b.t.Helper()
	run := b.outcome(b.send("s", script))
	equal(b.t, "the status", run.Status, drover.RunError)
	return run.Error
}

// doings returns the session's transcript without the prompts, a message a line.
func (b *acpBox) doings() string {
	b.t.Helper()
	messages, err := b.op.SessionHistory(b.ctx(), "s", 100)
	must(b.t, err)
	var lines []string
	for _, m := range messages {
		switch {
		case m.ToolName != "":
			lines = append(lines, "call "+m.ToolName+" "+string(m.Input))
		case m.IsError:
			lines = append(lines, "error "+m.Text)
		case m.Role != drover.RoleUser:
			lines = append(lines, string(m.Role)+" "+m.Text)
		}
	}
	return strings.Join(lines, "\n")
}

func (b *acpBox) useModel(model string) {
	b.t.Helper()
	must(b.t, b.call("sessions.patch", obj{"key": "s", "model": model}, nil))
}

// acpAsks returns the script's line that asks for permission with options of some kinds, and says the answer.
func acpAsks(call obj, kinds ...string) string {
	var options []obj
	for _, kind := range kinds {
		options = append(options, obj{"optionId": kind, "kind": kind})
	}
	params, _ := json.Marshal(obj{"toolCall": call, "options": options})
	return fmt.Sprintf("@@request session/request_permission %s\n", params)
}
