package e2e

import (
	"testing"

	"github.com/drover/drover"
)

func TestAllowedCommandsStayConfined(t *testing.T) {
	b := newConfinedBox(t, "").withLedger()
	const tools = `tools: {elevated: {enabled: true}, exec: {mode: "ask", allowlist: ["touch"]}}`
	b.configure(`{agents: {defaults: {sandbox: {mode: "all"}}}, ` + tools + `}`)
	m, outside := b.mcp(), b.outside()
	m.exec("touch listed "+outside+"/listed", obj{"yieldMs": 120_000})

	id := m.pending("echo a > asked; echo a > " + outside + "/asked")
	b.crash()
	b.resolve(id, drover.AllowOnce)
	b.news()
	equal(t, "the file inside", b.read("asked"), "a\n")

	id = m.pending("echo a > "+outside+"/elevated", obj{"elevated": true})
	contains(t, b.cli("approvals").stdout, "outside any sandbox")
	b.resolve(id, drover.Deny)
	b.news()

	id = m.pending("echo a > " + outside + "/lifted")
	b.configure("{" + tools + "}")
	b.resolve(id, drover.AllowOnce)
	contains(t, b.news(), "shown as running in a sandbox")
	isEmpty(t, outside)
}
