package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/testing/fakemodel"
)

func TestHostedFailuresNameTheirCause(t *testing.T) {
	b := newBox(t).hostFake("")
	b.say("main", "the word is plover")
	fails := func(script string, causes ...string) {
		t.Helper()
		id := b.send("main", script)
		contains(t, b.failureOf(id), causes...)
		equal(t, "the task", b.taskOfRun(id).Status, drover.TaskFailed)
		contains(t, b.taskOfRun(id).Error, causes...)
		b.reconfigure("")
		equal(t, "whether it remembers after "+causes[0], b.say("main", "@@recall plover"), "yes")
	}
	fails("@@stderr last words\n@@http 401", "401", "last words")
	fails("@@say so far\n@@stderr last words\n@@exit 7", "code 7", "last words")
	fails("@@stderr last words\n@@raw Segmentation fault\n@@hang", "not a JSON object", "Segmentation fault", "last words")
	for members, cause := range map[string]string{
		`args: ["--fake-flag"]`: "unknown option '--fake-flag'", `args: ["--effort", "absurd"]`: "absurd", `args: ["stray"]`: "stray",
	} {
		b.configureRuntime(members, "")
		fails("hi", cause)
	}
	for _, command := range []string{"no-such-cli", "/no/such/cli"} {
		b.configure(`{runtimes: {claude: {command: "` + command + `"}}}`)
		fails("hi", command, "runtimes.claude.command")
	}
	b.write("no-program", "\x00\x01")
	b.configure(`{runtimes: {claude: {command: "` + b.work + `/no-program"}}}`)
	fails("hi", "no-program", "exec format error")
	eventually(t, "the folders of ended processes to go", func() bool { return len(b.folders()) == 1 })
}

func TestHostedFailuresOfBothCLIs(t *testing.T) {
	onBothCLIs(t, "", func(t *testing.T, b *hostedBox) {
		contains(t, b.failureOf(b.send("main", "@@http 401")), "401")
		b.configureRuntime(`args: ["--fake-flag"]`, "")
		contains(t, b.failureOf(b.send("main", "hi")), "unknown option '--fake-flag'")
		b.reconfigure("")
		b.say("main", "the word is plover")

		pause, reached, _ := b.pause()
		id := b.send("main", pause)
		reached()
		killNow(t, b.cliOf("main").process)
		contains(t, b.failureOf(id), "killed", "before the turn had its result")

		must(t, os.RemoveAll(filepath.Join(b.root, "home", ".claude")))
		contains(t, b.failureOf(b.send("main", "hi")), "cannot resume", "No conversation found")
		equal(t, "whether the new conversation remembers", b.say("main", "@@recall plover"), "no")
	})
}

// The system prompt is more than a pipe holds, so the CLI's exit fails the sending, and only its output has the cause.
func TestHostedCauseIsReadFromACLIThatTookNoInput(t *testing.T) {
	b := newBox(t).hostFake("")
	b.scriptedCLI(`yes '{"type":"filler"}' | head -n 10000; echo '{"type":"result","is_error":true,"errors":["no licence"]}'; echo last words >&2; exit 1`)
	contains(t, b.failureOf(b.send("main", "hi", obj{"extraSystemPrompt": strings.Repeat("x", 100_000)})), "no licence", "last words")
}

func TestHostedTimeoutNamesItsTimer(t *testing.T) {
	b := newBox(t).hostFake("")
	id := b.send("early", "@@hang", obj{"timeout": 0.2})
	contains(t, b.failureOf(id), "timed out after 200ms", "its timeout argument")
	equal(t, "the task", b.taskOfRun(id).Status, drover.TaskTimedOut)

	restore := b.scriptedCLI(`trap 'echo last words >&2; exit' TERM; sleep 600 & wait`)
	b.reconfigure(`agents: {defaults: {timeoutSeconds: 1}}`)
	eventually(t, "a silent CLI to get as far as its trap in time", func() bool {
		failure := b.failureOf(b.send("main", "hi"))
		contains(t, failure, "timed out after 1s", "agents.defaults.timeoutSeconds")
		return t.Failed() || strings.HasSuffix(failure, "stderr: last words")
	})
	equal(t, "the processes", len(b.warmCLIs()), 0)
	restore()
	equal(t, "the next reply", b.say("main", "@@say again", obj{"timeout": 0}), "again")
}

func TestHostedKeeperIsKilled(t *testing.T) {
	b := newBox(t).hostFake("")
	b.say("main", "the word is plover")
	for signal, cause := range map[syscall.Signal]string{syscall.SIGKILL: "its keeper was killed", syscall.SIGTERM: "its keeper got SIGTERM"} {
		id := b.send("main", fakemodel.Bash("echo $$ >pid; exec sleep 600"))
		command, cli := b.pidIn("pid"), b.cliOf("main")
		must(t, cli.keeper.Signal(signal))
		contains(t, b.failureOf(id), cause)
		equal(t, "whether its task is lost", b.taskOfRun(id).Status == drover.TaskLost, signal == syscall.SIGKILL)
		equal(t, "something lives", command.Alive() || cli.process.Alive(), false)
		must(t, os.Remove(filepath.Join(b.work, "pid")))
		equal(t, "whether it remembers", b.say("main", "@@recall plover"), "yes")
	}
}

func TestHostedProcessThatDiedIdleCostsNoTurn(t *testing.T) {
	b := newBox(t).hostFake("")
	client := b.as("main")
	remembers := func(after string) {
		t.Helper()
		run, err := client.SendPrompt(b.ctx(), drover.Prompt{Text: "@@recall plover"})
		must(t, err)
		equal(t, "whether it remembers after "+after, b.reply(run.ID), "yes")
	}
	// What it leaves behind delays the news of its exit.
	b.say("main", "the word is plover\n"+fakemodel.Bash("(trap '' TERM; exec sleep .5) >/dev/null 2>&1 &"))
	cli := b.cliOf("main").process
	killNow(t, cli)
	eventually(t, "its keeper to reap it", func() bool { return syscall.Kill(cli.PID, 0) != nil })
	remembers("its own death")
	killNow(t, b.cliOf("main").keeper)
	remembers("its keeper's")

	warm := b.cliOf("main")
	b.crash()
	killNow(t, warm.keeper)
	awaitGone(t, warm.process)
	remembers("that of all processes")
}
