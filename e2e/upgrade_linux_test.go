package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/drover/drover/internal/api/wire"
)

func TestRestartChangesTheBinaryUnderCommandsAndCalls(t *testing.T) {
	b := newLedgerBox(t)
	older := b.mcp()
	hold, release := b.hold()
	id := older.start("echo before; read a; echo after; exit 3", obj{"pty": true})
	older.expect(id, "before")
	call := older.begin("exec", obj{"command": "echo $$ >pid; echo x >>runs; " + hold + "; echo answered", "yieldMs": 120_000})
	b.pidIn("pid")
	next, _ := b.follow(b.op, 0)

	for _, name := range []string{"second", "third"} {
		b.binary = filepath.Join(b.root, name)
		must(t, exec.Command("cp", binary, b.binary).Run())
		restarted := b.cli("restart")
		equal(t, "the errors", restarted.stderr, "")
		contains(t, restarted.stdout, "commands taken over: 2")
		runs, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", b.daemon().PID))
		must(t, err)
		equal(t, "the daemon's binary", runs, b.binary)
	}

	release()
	equal(t, "the call in flight", older.result(call).Aggregated, "answered\n")
	equal(t, "its runs", b.read("runs"), "x\n")
	older.process("submit", id)
	equal(t, "the output", older.finish(id).Aggregated, "before\n\nafter\n")
	for gist(next()) != "task "+id+" failed" {
		continue
	}
}

func TestRestartStartsADaemonIfThereIsNone(t *testing.T) {
	b := newBox(t)
	contains(t, b.cli("restart").stdout, "is running")
	equal(t, "the code of status", b.cli("status").code, 0)
}

func TestAClientOfAnotherVersionWorksOrIsToldWhatToDo(t *testing.T) {
	b := newLedgerBox(t)
	b.daemon()
	answer := func(operation, arguments string) string {
		t.Helper()
		response := b.rawRequest("POST", "/v1/"+operation, arguments, map[string]string{wire.VersionHeader: "v99.0.0", "Drover-Later": "1"})
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		must(t, err)
		return string(text)
	}
	contains(t, answer("exec", `{"command": "echo works"}`), `"aggregated":"works\n"`)
	contains(t, answer("later.operation", `{}`), "v99.0.0", "drover restart")
	contains(t, answer("exec", `{"command": "true", "later": 1}`), "later", "v99.0.0", "drover restart")
	omits(t, answer("process", `{"action": "poll", "sessionId": "nothing"}`), "drover restart")
	omits(t, b.cli("call", "later.operation").stderr, "drover restart")
}
