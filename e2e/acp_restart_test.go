package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/sys/crashpoint"
	"github.com/drover/drover/internal/testing/fakeacp"
	"github.com/drover/drover/internal/testing/fakemodel"
)

var countedCommand = fakemodel.Bash("echo x | tee -a runs")

// expectOneWholeTurn checks the end of a turn that said "one" and "two", and ran countedCommand.
func (b *acpBox) expectOneWholeTurn(id string) {
	t := b.t
	t.Helper()
	run := b.outcome(id)
	equal(t, "the run", run.Reply+run.Error, "RESULT: x")
	equal(t, "the usage", *run.Usage, drover.Usage{InputTokens: 200, OutputTokens: 20, CostUSD: fakeacp.TurnCost})
	equal(t, "the transcript", b.doings(), "assistant onetwo\n"+`call Bash {"command":"echo x | tee -a runs"}`+"\ntool x\nassistant RESULT: x")
	equal(t, "the runs of the command", b.read("runs"), "x\n")
	for _, once := range []string{"initialize", "session/prompt", "allow_once"} {
		equal(t, "the count of "+once, strings.Count(b.heard(), once), 1)
	}
}

func TestACPTurnGoesOnAfterACrashAt(t *testing.T) {
	t.Parallel()
	for _, point := range []crashpoint.Point{crashpoint.PromptSent, crashpoint.PermissionAsked, crashpoint.PermissionAnswered} {
		t.Run(string(point), func(t *testing.T) {
			b := newACPBox(t)
			crashed := b.crashAt(point)
			id := b.send("s", "@@say one\n@@say two\n"+countedCommand)
			crashed()
			b.expectOneWholeTurn(id)
		})
	}
}

func TestACPRequestWaitsForAPersonThroughACrash(t *testing.T) {
	b := newACPBox(t)
	b.reconfigure(policyOf(onMiss))
	id := b.send("s", "@@say one\n@@say two\n"+countedCommand)
	approval := b.asked()
	b.crash()
	b.resolve(approval.ID, drover.AllowOnce)
	b.expectOneWholeTurn(id)
}

func TestACPTurnGoesOnInMidStream(t *testing.T) {
	t.Parallel()
	for name, interrupt := range map[string]func(*acpBox){"killed": (*acpBox).crash, "stopped": (*acpBox).stopDaemon} {
		t.Run(name, func(t *testing.T) {
			b := newACPBox(t)
			first, _, goOn := b.pause()
			second, reached, finish := b.pause()
			id := b.send("s", "@@say one\n"+first+"@@say two\n"+countedCommand+"@@echo\n"+second)
			for update, err := range b.op.FollowRun(b.ctx(), id) {
				if must(t, err); update.Delta != "" {
					equal(t, "the first delta", update.Delta, "one")
					break
				}
			}
			interrupt(b)
			goOn() // the agent asks for permission while there is no daemon
			b.daemon()
			reached()
			interrupt(b)
			finish() // and so it ends its turn
			b.expectOneWholeTurn(id)
		})
	}
}

func TestACPAgentThatDiesWithTheDaemonIsNotPromptedAgain(t *testing.T) {
	b := newACPBox(t, "resume")
	agent := b.agentProcess()
	pause, reached, _ := b.pause()
	id := b.send("s", pause)
	reached()
	b.crash()
	killNow(t, agent)
	contains(t, b.outcome(id).Error, "the agent ended before it had answered (signal SIGKILL)")
	equal(t, "the prompts", strings.Count(b.heard(), "session/prompt"), 2)
	equal(t, "whether the session goes on", b.say("s", "@@recall @@pid"), "yes")
}

func TestACPIdleAgentOutlivesTheDaemonButNotTenMinutes(t *testing.T) {
	b := newACPBox(t, "resume")
	agent := b.agentProcess()
	b.crash()
	equal(t, "the agent after a restart", b.agentProcess(), agent)

	b.stopDaemon()
	b.alterDatabase(`UPDATE sessions SET checkpoint = json_set(checkpoint, '$.idleSince', ?)`, time.Now().Add(-10*time.Minute).Format(time.RFC3339))
	b.daemon()
	awaitGone(t, agent)
	equal(t, "whether the session goes on", b.say("s", "@@recall @@pid"), "yes")
}

func TestACPAgentThatWasStartingIsReplaced(t *testing.T) {
	b := newACPBox(t)
	b.program, b.args = "sh", []string{"-c", `[ -e first ] || { echo $$ >first; exec sleep 300; }; exec "$0" "$1"`, b.program, fakeacp.Flag}
	b.reconfigure("")
	id := b.send("s", "@@say one\n@@say two\n"+countedCommand)
	first := b.pidIn("first")
	b.crash()
	b.expectOneWholeTurn(id)
	awaitGone(t, first)
}
