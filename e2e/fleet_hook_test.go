package e2e

import (
	"testing"
	"time"
)

func TestAHookDoesNotWaitForAServiceOnAnotherNode(t *testing.T) {
	f := newFleet(t)
	f.worker("builder", "")
	m := f.laptop.mcp("--agent", "main")
	m.start("echo ready; sleep 600", obj{"node": "builder", "until": "ready"}, inConversation("one"))
	select {
	case ended := <-f.laptop.stops("one"):
		equal(t, "the hook", ended, ran{})
	case <-time.After(patience):
		t.Fatal("the hook still waits")
	}
}
