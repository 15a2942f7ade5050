package e2e

import "testing"

func TestAHookDoesNotWaitForAServiceOnAnotherNode(t *testing.T) {
	f := newFleet(t)
	f.worker("builder", "")
	service := obj{"node": "builder", "background": true, "until": "ready"}
	contains(t, f.laptop.mcp("--agent", "main").exec("echo ready; sleep 600", service, inConversation("one")).Text, "ready")
	equal(t, "the hook", <-f.laptop.stops("one"), ran{})
}
