package e2e

import "testing"

func TestUpgradeLeavesTheReleasesMCPServerAbleToStartADaemon(t *testing.T) {
	b := newBox(t).installRelease()
	older := b.mcp()
	id := older.start("read a; exit $a")
	b.upgrade()
	b.crash()

	older.process("submit", id, obj{"data": "6"})
	equal(t, "the code", older.finish(id).code(), 6)
	later := older.start("exit 7")
	equal(t, "the code of a later command", older.finish(later).code(), 7)
	contains(t, b.cli("tasks").stdout, id, later)

	b.upgrade()
	contains(t, b.cli("tasks").stdout, id, later)
	equal(t, "the warnings", b.cli("status").stderr, "")
}
