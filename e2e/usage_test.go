package e2e

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/drover/drover"
)

func TestAWrongCommandLineExitsWith2AndStartsNothing(t *testing.T) {
	b := newBox(t)
	for line, cause := range map[string]string{
		"logs":                       "ID is missing",
		"logs a b":                   `"b" is one too many`,
		"wait ":                      "ID is empty",
		"exec":                       "COMMAND is missing",
		"exec -e NAME true":          "NAME=value",
		"approvals answer a":         "ANSWER is missing",
		"help nope":                  `"nope"`,
		"help cron nope":             `"nope"`,
		"policy nope":                `"nope"`,
		"completion nope":            `"nope"`,
		"install nope":               "unknown client",
		"cron add --every 1h":        "text message command",
		"serve --detach --replace":   "detach replace",
		"tasks --status nope":        "queued, running",
		"tasks list -n -1":           "a number from 1",
		"wait a --until (":           "regexp",
		"wait a --timeout 1.5d":      "5m or 2d",
		"ui --port 99999":            "from 0 to 65535",
		"service print --manager sv": "systemd, launchd",
		"token create":               "--for AGENT or --operator",
	} {
		refused := b.cli(strings.Split(line, " ")...)
		equal(t, "the code of "+line, refused.code, 2)
		equal(t, "the output of "+line, refused.stdout, "")
		contains(t, refused.stderr, cause, "--help'")
	}
	equal(t, "the code of status", b.cli("status").code, 3)
	equal(t, "--version", b.cli("--version"), b.cli("version"))
}

func TestEachListHasBothSpellings(t *testing.T) {
	b := newBox(t)
	for _, noun := range []string{"approvals", "cron", "inbox", "sessions", "tasks", "token"} {
		bare := b.cli(noun, "--json")
		equal(t, "whether "+noun+" prints JSON", bare.code == 0 && json.Valid([]byte(bare.stdout)), true)
		equal(t, noun+" list", b.cli(noun, "list", "--json"), bare)
	}
}

func TestAMistypedIDIsNoSuccess(t *testing.T) {
	b := newBox(t)
	for line, cause := range map[string]string{
		"sessions history nope": `"nope" has no transcript`,
		"sessions delete nope":  `no hosted session "agent:main:nope"`,
		"inbox ack nope":        "not in the inbox",
	} {
		refused := b.cli(strings.Fields(line)...)
		equal(t, "the code of "+line, refused.code, 1)
		contains(t, refused.stderr, cause)
	}
	contains(t, b.cli("sessions", "abort", "nope").stderr, "no run to stop")
}

func TestAPersonIsToldOfADeadlineThatTheyDidNotChoose(t *testing.T) {
	b := newBox(t)
	onTerminal := func(args ...string) string {
		cmd := b.command(args...)
		screen, err := pty.Start(cmd)
		must(t, err)
		defer screen.Close()
		shown, _ := io.ReadAll(screen) // a terminal ends with an error
		must(t, cmd.Wait())
		return string(shown)
	}
	contains(t, onTerminal("exec", "-d", "sleep 600"), "its deadline is", "--timeout 0")
	omits(t, onTerminal("exec", "-d", "--timeout", "5m", "sleep 600"), "deadline")
	equal(t, "what a script is told", b.cli("exec", "-d", "sleep 600").stderr, "")
}

func TestADurationMayBeDays(t *testing.T) {
	var added drover.Schedule
	must(t, json.Unmarshal([]byte(newBox(t).cli("cron", "add", "--every", "2d", "--text", "x", "--json").stdout), &added))
	equal(t, "the interval", added.Timing.EveryMs, 48*3600*1000)
}

func TestAnAgentThatCannotStartOffersNothingToGoOnWith(t *testing.T) {
	b := newBox(t).hostFake(`agents: {entries: {lost: {runtime: "nowhere"}}}`)
	failed := b.cli("agent", "--agent", "lost", "hello")
	equal(t, "the code", failed.code, 1)
	contains(t, failed.stderr, "nowhere")
	omits(t, failed.stderr, "go on with")
}
