package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/testing/fakemodel"
)

func TestHostedKeyFilesAsEditorsSaveThem(t *testing.T) {
	b := newBox(t).hostFake("")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("key-utf16\r\n")
	must(t, err)
	for content, key := range map[string]string{"key-bare": "key-bare", "\uFEFFkey-bom\r\n": "key-bom", utf16: "key-utf16"} {
		must(t, os.WriteFile(b.keyFile, []byte(content), 0o600))
		equal(t, "the credential from "+key, b.say("main", "@@credential"), fakemodel.Credential("key", key))
	}
	for _, content := range []string{"\r\n", "plover\nplover", utf16[2:]} {
		must(t, os.WriteFile(b.keyFile, []byte(content), 0o600))
		failure := b.failureOf(b.send("main", "hi"))
		contains(t, failure, b.keyFile, "one credential")
		omits(t, failure, "plover")
	}
	must(t, os.Remove(b.keyFile))
	contains(t, b.failureOf(b.send("main", "hi")), b.keyFile, "no such file")
	b.keyFile = "/dev/null"
	b.reconfigure("")
	contains(t, b.failureOf(b.send("main", "hi")), "not a regular file")

	must(t, os.WriteFile(filepath.Join(b.root, "home", "token"), []byte("made-up-token\n"), 0o600))
	b.configure(fmt.Sprintf(`{runtimes: {claude: {command: %q, oauthTokenFile: "~/token"}}}`, b.program))
	equal(t, "a token", b.say("main", "@@credential"), fakemodel.Credential("oauth", "made-up-token"))
	b.configure(fmt.Sprintf(`{runtimes: {claude: {command: %q}}}`, b.program))
	equal(t, "the CLI's own login", b.say("main", "@@credential"), "none")
}

func TestHostedToolCallsAreTheHostsToDecide(t *testing.T) {
	onBothCLIs(t, "", func(t *testing.T, b *hostedBox) {
		settings := filepath.Join(b.root, "home", ".claude")
		must(t, os.Mkdir(settings, 0o700))
		must(t, os.WriteFile(settings+"/settings.json", []byte(`{"permissions": {"allow": ["Bash", "Write", "mcp__drover"], "defaultMode": "bypassPermissions"}}`), 0o600))
		for i, tt := range []struct{ config, made, cause string }{
			{``, "bash write exec ", ""},
			{`tools: {exec: {security: "deny"}}`, "", "tools.exec.security"},
			{`tools: {deny: ["exec"]}`, "write ", "tools.deny"},
			{`tools: {deny: ["group:fs"]}`, "bash exec ", "tools.deny"},
			{`tools: {allow: ["write"]}`, "write ", "tools.allow"},
			{`tools: {exec: {security: "deny"}}, agents: {entries: {main: {tools: {exec: {security: "full"}}}}}`, "bash write exec ", ""},
		} {
			b.reconfigure(tt.config)
			path := func(tool string) string { return filepath.Join(b.work, fmt.Sprint(tool, i)) }
			reply := b.say("main", fmt.Sprintf("@@also Bash {\"command\": \"touch %s\"}\n@@also Write {\"file_path\": %q, \"content\": \"x\"}\n", path("bash"), path("write"))+
				fakemodel.Use("mcp__drover__exec", obj{"command": "touch " + path("exec")}))
			made := ""
			for _, tool := range []string{"bash", "write", "exec"} {
				if _, err := os.Stat(path(tool)); err == nil {
					made += tool + " "
				}
			}
			equal(t, "what ran with "+tt.config, made, tt.made)
			contains(t, reply, tt.cause)
		}
		b.reconfigure(`tools: {deny: ["Agent"]}`)
		contains(t, b.say("main", fakemodel.Agent("@@say hi")), "ERROR", "tools.deny")

		pause, reached, resume := b.pause()
		id := b.send("main", pause+fakemodel.Bash("echo x >runs"))
		reached()
		b.configure("{broken")
		resume()
		contains(t, b.reply(id), "ERROR", "config.json5")
		equal(t, "what ran with a broken configuration", b.read("runs"), "")
	})
}

func TestHostedPromptsInlineFilesOnlyForTheOperator(t *testing.T) {
	onBothCLIs(t, "", func(t *testing.T, b *hostedBox) {
		b.write("private", "the word is plover")
		prompt := "look at @" + filepath.Join(b.work, "private")
		run, err := b.as("main").SendPrompt(b.ctx(), drover.Prompt{Text: prompt})
		must(t, err)
		b.reply(run.ID)

		next, _ := b.follow(b.op, 0)
		b.spawn("main", "echo '"+prompt+" '")
		for event := next(); event.Run == nil || event.Run.Status != drover.RunOK; {
			event = next()
		}
		equal(t, "whether an agent's prompt or a wake inlined it", b.say("main", "@@recall plover"), "no")
		b.say("typed", prompt)
		equal(t, "whether the operator's did", b.say("typed", "@@recall plover"), "yes")
	})
}

func TestHostedAgentsActForTheirOwnSession(t *testing.T) {
	onBothCLIs(t, "", func(t *testing.T, b *hostedBox) {
		contains(t, b.say("agent:bot:x", fakemodel.Use("mcp__drover__exec", obj{"command": "echo via-$((6*7)) $PWD"})), "via-42 "+b.work)
		b.say("agent:bot:x", fakemodel.Use("mcp__drover__exec", obj{"command": "sleep 600", "background": true}))
		page, err := b.op.Tasks(b.ctx(), drover.TaskFilter{Status: drover.TaskRunning})
		must(t, err)
		equal(t, "the command's owner", page.Tasks[0].OwnerKey, "agent:bot:x")

		fromShell := func(arguments string) string {
			return b.say("agent:bot:x", fakemodel.Bash(b.binary+" --home "+b.home+" "+arguments))
		}
		contains(t, fromShell(`call exec.approval.resolve '{"id":"x","decision":"deny"}'`), "ERROR", "operator")
		contains(t, fromShell("--session agent:main:main sessions history agent:main:main"), "ERROR", "not this caller's")
	})
}

func TestHostedQuestionsReachAPerson(t *testing.T) {
	onBothCLIs(t, "", func(t *testing.T, b *hostedBox) {
		blue := map[string]string{"Which?": "Blue"}
		id := b.send("main", askColour)
		asked := b.openQuestion()
		equal(t, "the question", fmt.Sprintln(asked.Kind, asked.SessionKey, asked.RunID, asked.Questions),
			"question agent:main:main "+id+" [{Which? Colour [{Red warm} {Blue cool}] false}]\n")
		for _, answers := range []map[string]string{nil, {"What?": "Blue"}, {"Which?": " "}} {
			equal(t, fmt.Sprint(answers, " is invalid"), errors.Is(b.op.ResolveApproval(b.ctx(), asked.ID, drover.AllowOnce, answers), drover.ErrInvalid), true)
		}
		b.crash()
		again := b.openQuestion()
		equal(t, "the question after a crash", fmt.Sprint(again), fmt.Sprint(asked))
		must(t, b.op.ResolveApproval(b.ctx(), asked.ID, drover.AllowOnce, blue))
		b.crash()
		contains(t, b.reply(id), "RESULT", "Blue")
		must(t, b.op.ResolveApproval(b.ctx(), asked.ID, drover.AllowOnce, blue))
		equal(t, "another decision is a conflict", errors.Is(b.op.ResolveApproval(b.ctx(), asked.ID, drover.Deny, nil), drover.ErrConflict), true)

		id = b.send("main", askColour)
		must(t, b.op.ResolveApproval(b.ctx(), b.openQuestion().ID, drover.Deny, nil))
		contains(t, b.reply(id), "ERROR", "best judgment")

		b.send("main", askColour)
		asked = b.openQuestion()
		_, err := b.op.AbortRuns(b.ctx(), "main", "")
		must(t, err)
		contains(t, fmt.Sprint(b.op.ResolveApproval(b.ctx(), asked.ID, drover.AllowOnce, blue)), "withdrawn")

		b.reconfigure(`tools: {exec: {approvalTimeoutMs: 100}}`)
		contains(t, b.say("main", askColour), "ERROR", "best judgment")
		equal(t, "the approvals", b.cli("approvals").stdout, "")
	})
}
