package e2e

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/testing/fakemodel"
	"github.com/drover/drover/internal/testing/testenv"
)

const madeUpKey = "sk-ant-api03-made-up-for-tests"

// hostedBox is a box whose runtime "claude" obeys the scripts of package fakemodel. A session takes its
// first caller's folder and environment, so start one with call, send or as, never with op.
type hostedBox struct {
	*ledgerBox
	program string // the CLI
	keyFile string
}

// hostFake hosts the fake CLI. extraConfig is further members of the configuration, such as `agents: {}`.
func (b *box) hostFake(extraConfig string) *hostedBox {
	b.t.Helper()
	self, err := os.Executable()
	must(b.t, err)
	return b.host(self, extraConfig)
}

// hostReal hosts the CLI that DROVER_TEST_CLAUDE names, on a scripted model.
func (b *box) hostReal(extraConfig string) *hostedBox {
	b.t.Helper()
	program := testenv.Agent(b.t, "DROVER_TEST_CLAUDE")
	b.env = append(b.env, fakemodel.Start(b.t).Env()...)
	return b.host(program, extraConfig)
}

// onBothCLIs runs a test with the fake CLI and with the real one.
func onBothCLIs(t *testing.T, extraConfig string, test func(*testing.T, *hostedBox)) {
	t.Parallel()
	t.Run("fake", func(t *testing.T) { test(t, newBox(t).hostFake(extraConfig)) })
	t.Run("real", func(t *testing.T) { test(t, newBox(t).hostReal(extraConfig)) })
}

func (b *box) host(program, extraConfig string) *hostedBox {
	b.t.Helper()
	b.env = append(b.env, "TMPDIR="+b.root)
	h := &hostedBox{ledgerBox: b.withLedger(), program: program, keyFile: filepath.Join(b.root, "key")}
	must(b.t, os.WriteFile(h.keyFile, []byte(madeUpKey+"\n"), 0o600))
	h.reconfigure(extraConfig)
	return h
}

// reconfigure replaces the extraConfig.
func (b *hostedBox) reconfigure(extraConfig string) {
	b.t.Helper()
	b.configureRuntime("", extraConfig)
}

// configureRuntime also adds members to the runtime, such as `args: []`. Its variables are in the
// configuration, so that they hold whoever calls, and after a restart.
func (b *hostedBox) configureRuntime(members, extraConfig string) {
	b.t.Helper()
	var variables []string
	for _, variable := range b.env {
		name, value, _ := strings.Cut(variable, "=")
		variables = append(variables, fmt.Sprintf("%q: %q", name, value))
	}
	b.configure(fmt.Sprintf("{runtimes: {claude: {command: %q, apiKeyFile: %q, env: {%s}, %s}},\n%s}",
		b.program, b.keyFile, strings.Join(variables, ", "), members, extraConfig))
}

// call is the operator's, in the box's folder and environment. It decodes the result into out unless that is nil.
func (b *box) call(operation string, arguments obj, out any) error {
	b.t.Helper()
	body, err := json.Marshal(arguments)
	must(b.t, err)
	answer := b.cli("call", operation, string(body))
	if answer.code != 0 {
		return errors.New(answer.stderr + answer.stdout)
	}
	if out != nil {
		must(b.t, json.Unmarshal([]byte(answer.stdout), out))
	}
	return nil
}

// send queues the operator's message, and returns the run's id. more is further arguments of agent.
func (b *hostedBox) send(session, script string, more ...obj) string {
	b.t.Helper()
	arguments := obj{"sessionKey": session, "message": script, "idempotencyKey": rand.Text()}
	for _, extra := range more {
		maps.Copy(arguments, extra)
	}
	var run drover.Run
	must(b.t, b.call("agent", arguments, &run))
	return run.ID
}

// outcome waits for a run's end.
func (b *hostedBox) outcome(id string) *drover.Run {
	b.t.Helper()
	run, err := b.op.WaitRun(b.ctx(), id, patience)
	if must(b.t, err); run.EndedAt == 0 {
		b.t.Fatalf("the run has not ended: %+v", run)
	}
	return run
}

// reply waits for a run, which must succeed.
func (b *hostedBox) reply(id string) string {
	b.t.Helper()
	run := b.outcome(id)
	if run.Status != drover.RunOK {
		b.t.Fatalf("the run failed: %s", run.Error)
	}
	return run.Reply
}

// say runs one turn, and returns its reply.
func (b *hostedBox) say(session, script string, more ...obj) string {
	b.t.Helper()
	return b.reply(b.send(session, script, more...))
}

// pause returns a script's lines that stop the model there. reached waits for that, and resume lets it go on.
func (b *hostedBox) pause() (script string, reached, resume func()) {
	path := filepath.Join(b.root, "pause-"+rand.Text())
	reached = func() {
		b.t.Helper()
		eventually(b.t, "the model to reach its pause", func() bool {
			_, err := os.Stat(path)
			return err == nil
		})
	}
	return "@@touch " + path + "\n@@await " + path + ".over\n", reached, func() { must(b.t, os.WriteFile(path+".over", nil, 0o600)) }
}
