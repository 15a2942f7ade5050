package e2e

import (
	"testing"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/testing/fakemodel"
)

func TestRealACPAgentCompletesASpawnedTask(t *testing.T) {
	b := newRealACPBox(t)
	b.reconfigure(policyOf(onMiss))
	child := b.mcp().spawn(fakemodel.Bash("echo x >>runs; echo done"), obj{"runtime": "acp"})
	approval := b.asked()
	equal(t, "the request", spaced(approval.RunID, approval.ToolName, approval.Command), child.RunID+" Bash echo x >>runs; echo done")
	b.crash()
	equal(t, "the runs so far", b.read("runs"), "")
	b.resolve(approval.ID, drover.AllowOnce)

	contains(t, b.announcementOf(child.RunID).Text, "completed", "200 tokens in", "RESULT: done")
	equal(t, "the runs", b.read("runs"), "x\n")
	b.awaitNoAgents()
}

func TestRealACPAgentResumesItsSession(t *testing.T) {
	b := newRealACPBox(t)
	brief := obj{"extraSystemPrompt": "Be brief."}
	contains(t, b.say("s", "@@say plum\n"+fakemodel.Use("mcp__drover__exec", obj{"command": "echo $((6*7))"}), brief), "RESULT: 42")
	equal(t, "whether it has the system prompt", b.say("s", "@@system Be brief.", brief), "yes")

	b.useModel("haiku")
	b.reconfigure(`tools: {deny: ["exec"]}`)
	run := b.outcome(b.send("s", "@@recall plum\n@@model"))
	contains(t, run.Reply, "yesclaude-haiku")
	equal(t, "the run's troubles", run.Error+run.Warning, "")
	contains(t, b.say("s", fakemodel.Bash("ls")), "No such tool") // it would run this without asking
}
