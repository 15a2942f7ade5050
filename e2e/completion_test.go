package e2e

import (
	"strings"
	"testing"

	"github.com/drover/drover"
)

// offers returns what the shells' scripts are told for a line, without the descriptions.
func (b *box) offers(line string) string {
	b.t.Helper()
	words := strings.Fields(b.cli(append([]string{"__completeNoDesc"}, strings.Split(line, " ")...)...).stdout)
	return strings.Join(words[:len(words)-1], " ") // the last is a directive
}

func TestCompletionOffersTheIDsThatFit(t *testing.T) {
	b := newBox(t).hostFake("")
	id := func(args ...string) string { return strings.TrimSpace(b.cli(args...).stdout) }
	ended := id("exec", "-d", "echo done")
	b.cli("wait", ended)
	b.cli("inbox", "--wait", "60")
	piped, terminal := id("exec", "-d", "sleep 600"), id("exec", "-d", "-t", "sleep 600")
	schedule := id("cron", "add", "--every", "1h", "--command", "true")
	b.cli("token", "create", "--operator")
	for line, want := range map[string]string{
		"logs ":                    terminal + " " + piped + " " + ended,
		"logs " + ended[:9]:        ended,
		"logs " + ended + " ":      "",
		"kill ":                    terminal + " " + piped,
		"kill " + piped + " ":      terminal,
		"attach ":                  terminal,
		"logs --agent other ":      "",
		"cron pause ":              schedule,
		"tasks show exec:" + ended: "exec:" + ended,
		"tasks --status q":         "queued running succeeded failed timed_out cancelled lost",
		"token revoke ":            strings.Fields(strings.Split(id("token", "list"), "\n")[1])[0],
		"inbox ack ":               strings.Fields(id("inbox"))[0],
	} {
		equal(t, "what is offered for "+line, b.offers(line), want)
	}

	b.cli("agent", "--session", "review", "hello")
	b.cli("agent", "--session", "$(reboot)", "hello")
	equal(t, "the sessions", b.offers("sessions history "), "agent:main:review")
	equal(t, "those for a flag", b.offers("agent --session "), "agent:main:review")

	b.configure(`{tools: {exec: {security: "allowlist", ask: "on-miss"}}}`)
	_, err := b.client("asker").Exec(t.Context(), drover.Command{Line: "uname"}, drover.ExecOptions{Background: true})
	must(t, err)
	approval := strings.Fields(id("approvals"))[0]
	equal(t, "the approvals", b.offers("approvals allow "), approval)
	b.cli("approvals", "allow", "--always", approval)
	equal(t, "the rules", b.offers("policy remove "), strings.Fields(id("policy", "rules"))[0])
}
