package e2e

import (
	"fmt"
	"testing"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/testing/testenv"
)

func TestAChildStaysInItsRequestersSandbox(t *testing.T) {
	b := newBox(t).hostFake("")
	testenv.Need(t, "bwrap")
	m, outside := b.mcp(), b.outside()
	probe := useDrover("exec", obj{"command": fmt.Sprintf("for dir in %s .; do test -w $dir && printf y || printf n; done", b.work)})
	child := m.spawned(m.underCodex("workspace-write", "sessions_spawn", obj{"task": probe, "workdir": outside, "timeoutSeconds": 60}))
	contains(t, child.Reply, "RESULT: yn")

	b.say("free", "@@say hello")
	equal(t, "a message to a wider session", m.spawned(m.underCodex("read-only", "sessions_send", obj{"sessionKey": "free", "message": "x"})).Status, drover.RunForbidden)
}
