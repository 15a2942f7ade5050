package e2e

import "testing"

func TestOutputInputAndExitCodeSurviveTheDaemon(t *testing.T) {
	b := newBox(t)
	m := b.mcp()
	id := m.start("echo before; read word; echo after-$word; exit 5")
	m.expect(id, "before")

	b.crash()

	m.process("submit", id, obj{"data": "crash"})
	end := m.finish(id)
	equal(t, "the exit code", end.code(), 5)
	equal(t, "the output", end.Aggregated, "before\nafter-crash\n")
}
