package e2e

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/testing/fakemodel"
)

func TestAgentCommandStreamsAndContinues(t *testing.T) {
	onBothCLIs(t, "", func(t *testing.T, b *hostedBox) {
		first := b.cli("agent", "the word is plover\n@@say let me see\n"+fakemodel.Bash("echo out-$((6*7))")+"@@say it is \x1b[2Jdone")
		equal(t, "the output", first.stdout, "let me see\nit is [2Jdone\n")
		summary := regexp.MustCompile(`^→ Bash .*6\*7.*\n← out-42\n\[200 tokens in, 20 out, cost \$0\.00\d*[1-9]\d*; go on with --session (\S+)\]\n$`).FindStringSubmatch(first.stderr)
		if summary == nil || first.code != 0 {
			t.Fatalf("it gave %+v", first)
		}
		pause, _, resume := b.pause()
		cmd, stdout := b.launch("agent", "--session", summary[1], "@@recall plover\n"+pause+"@@say the rest")
		readThrough(t, stdout, "yes")
		b.crash()
		resume()
		equal(t, "the rest", restOf(cmd, stdout), ran{stdout: "\nthe rest\n"})

		cmd, stdout = b.launch("agent", "--session", summary[1], "@@say begun\n"+fakemodel.Bash("echo $$ >pid; exec sleep 600"))
		command := b.pidIn("pid")
		must(t, cmd.Process.Signal(os.Interrupt))
		equal(t, "after Ctrl-C", restOf(cmd, stdout), ran{stdout: "begun\n", code: 130})
		equal(t, "the command lives", command.Alive(), false)
	})
}

func TestAgentCommandTakesSlashCommands(t *testing.T) {
	b := newBox(t).hostReal("")
	b.say("main", "the word is plover")
	for _, command := range []string{"/context", "/no-such-command"} {
		shown := b.cli("agent", "--session", "main", command)
		equal(t, command+" shows something", shown.code == 0 && shown.stdout != "", true)
	}
	equal(t, "the code of /clear", b.cli("agent", "--session", "main", "/clear").code, 0)
	must(t, b.call("sessions.patch", obj{"key": "main", "model": "claude-haiku-4-5"}, nil))
	equal(t, "whether the next process remembers", b.say("main", "@@recall plover"), "no")
}

func TestAgentCommandFlags(t *testing.T) {
	b := newBox(t).hostFake("")
	piped := b.command("agent", "--model", "small", "--json", "--agent", "bot", "-")
	piped.Stdin = strings.NewReader("@@model")
	var run drover.Run
	must(t, json.Unmarshal([]byte(b.run(piped).stdout), &run))
	equal(t, "the reply", run.Reply, "small")
	contains(t, run.SessionKey, "agent:bot:")

	equal(t, "a detached run's reply", b.reply(strings.TrimSpace(b.cli("agent", "-d", "@@say", "later").stdout)), "later")
	for cause, args := range map[string][]string{
		"timed out": {"--timeout", "0.1", "@@hang"}, "500": {"@@http 500"}, "invalid model": {"--model", "a b", "hi"}, "empty": {" "},
	} {
		failed := b.cli(append([]string{"agent"}, args...)...)
		contains(t, failed.stderr, cause)
		equal(t, cause+" is a failure", failed.code != 0, true)
	}

	pause, reached, resume := b.pause()
	cmd, stdout := b.launch("agent", "--session", "main", pause+"@@say unwatched")
	reached()
	must(t, cmd.Process.Kill())
	restOf(cmd, stdout)
	resume()
	eventually(t, "the turn to outlive the command", func() bool { return b.transcriptOf("main") == "user|unwatched" })
}

func TestSessionsAndApprovalsCommands(t *testing.T) {
	b := newBox(t).hostFake("")
	id := b.send("main", askColour)
	asked := b.openQuestion()
	contains(t, b.cli("sessions").stdout, "agent:main:main", "busy")
	contains(t, b.cli("approvals").stdout, asked.ID, "agent:main:main", "Which?", "Red: warm", "Blue: cool")
	contains(t, b.cli("approvals", "--json").stdout, `"expiresAtMs"`)
	contains(t, b.cli("approvals", "answer", asked.ID, "light", "green").stderr, "quote an answer")
	contains(t, b.cli("approvals", "answer", "nobody", "x").stderr, "nothing waits")
	equal(t, "answering", b.cli("approvals", "answer", asked.ID, "light green"), ran{})
	contains(t, b.reply(id), "light green")

	id = b.send("main", askColour)
	equal(t, "denying", b.cli("approvals", "deny", b.openQuestion().ID), ran{})
	contains(t, b.reply(id), "best judgment")
	id = b.send("main", "@@hang")
	equal(t, "aborting", b.cli("sessions", "abort", "main"), ran{stdout: id + "\n"})
	b.say("main", "@@say bye")
	equal(t, "the history", b.cli("sessions", "history", "main", "-n", "2").stdout, "user: @@say bye\nassistant: bye\n")
	history := b.cli("sessions", "history", "main").stdout
	contains(t, history, "→ AskUserQuestion", "← The user answered", "✗ Nobody answered")
	omits(t, history, "It waits")
	contains(t, b.cli("sessions").stdout, "idle", "$0.00")
	equal(t, "deleting", b.cli("sessions", "delete", "main"), ran{})
	omits(t, b.cli("sessions").stdout, "agent:main:main")
}
