package e2e

import (
	"testing"
	"time"
)

func TestAHookDoesNotWaitForAServiceOnAnotherNode(t *testing.T) {
	f := newFleet(t)
	f.worker("builder", "")
	m := f.laptop.mcp("--agent", "main")
	for conversation, service := range map[string]obj{"ready": {"until": "ready"}, "endless": {"timeout": 0}} {
		m.start("echo ready; sleep 600", obj{"node": "builder"}, service, inConversation(conversation))
		select {
		case ended := <-f.laptop.stops(conversation):
			equal(t, "the hook of "+conversation, ended, ran{})
		case <-time.After(patience):
			t.Fatalf("the hook of %s still waits", conversation)
		}
	}
}
