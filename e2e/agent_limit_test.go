package e2e

import "testing"

func TestAnAgentsMaxRunningCountsOnlyItsOwnCommands(t *testing.T) {
	b := newBox(t)
	b.configure(`{tools: {exec: {maxRunning: 3}}, agents: {entries: {ci: {tools: {exec: {maxRunning: 1}}}}}}`)
	other, ci := b.mcp("--agent", "other"), b.mcp("--agent", "ci")
	other.start("cat")

	ci.start("cat")
	refused := ci.exec("true")
	equal(t, "its second command being refused", refused.Refused, true)
	contains(t, refused.Text, "maxRunning is 1")

	other.start("cat")
	contains(t, other.exec("true").Text, "maxRunning is 3")
}
