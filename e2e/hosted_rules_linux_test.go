package e2e

import (
	"os"
	"testing"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/testing/fakemodel"
)

// hostRealUnderRules hosts the real CLI in a project that denies `touch denied` and asks before `touch asked`.
func hostRealUnderRules(t *testing.T) *hostedBox {
	b := newBox(t).hostReal("")
	must(t, os.Mkdir(b.work+"/.claude", 0o700))
	b.write(".claude/settings.json", `{"permissions": {"deny": ["Bash(touch denied*)"], "ask": ["Bash(touch asked*)"]}}`)
	return b
}

func (b *hostedBox) hasMade(name string) bool {
	_, err := os.Stat(b.work + "/" + name)
	return err == nil
}

func TestOnlyAPersonAnswersTheAskRulesOfAHostedClaude(t *testing.T) {
	b := hostRealUnderRules(t)
	protected := fakemodel.Use("Write", obj{"file_path": b.work + "/.claude/settings.local.json", "content": "{}"})
	contains(t, b.say("main", fakemodel.Bash("touch denied")), "ERROR: ", "denied")
	contains(t, b.say("main", fakemodel.Bash("touch asked")), "ERROR: ", "Nobody is asked")
	contains(t, b.say("main", protected), "ERROR: ", "Nobody is asked")
	equal(t, "the protected file", b.hasMade(".claude/settings.local.json"), false)

	// Neither the allowlist nor the fallback answers for a person.
	const policy = `tools: {exec: {security: "allowlist", allowlist: ["touch"], ask: "on-miss", askFallback: "full", `
	b.reconfigure(policy + `approvalTimeoutMs: 1000}}`)
	contains(t, b.say("main", fakemodel.Bash("touch asked")), "ERROR: ", "expired")
	b.reconfigure(policy + `}}`)
	run := b.send("main", fakemodel.Bash("touch asked"))
	approval := b.asked()
	contains(t, approval.Reason, "own rules")
	equal(t, "whether it ran unapproved", b.hasMade("asked"), false)
	b.crash()
	b.resolve(approval.ID, drover.AllowOnce)
	b.reply(run)
	equal(t, "whether it ran", b.hasMade("asked"), true)

	// One approval serves both drover's policy and the protected path.
	run = b.send("main", protected)
	b.resolve(b.asked().ID, drover.AllowOnce)
	b.reply(run)
	equal(t, "the protected file", b.read(".claude/settings.local.json"), "{}")
	equal(t, "whether the denied command ran", b.hasMade("denied"), false)
}

func TestTheRulesForBashHoldTheExecOfAHostedClaude(t *testing.T) {
	b := hostRealUnderRules(t)
	for session, config := range map[string]string{"plain": "", "confined": confineAll} {
		b.reconfigure(config)
		touch := func(name string) string { return b.say(session, useDrover("exec", obj{"command": "touch " + name})) }
		contains(t, touch("denied"), "ERROR: ", "denied")
		contains(t, touch("asked"), "ERROR: ", "Nobody is asked")
		omits(t, touch(session), "ERROR: ")
		equal(t, "what ran", [3]bool{b.hasMade("denied"), b.hasMade("asked"), b.hasMade(session)}, [3]bool{false, false, true})
	}
}
