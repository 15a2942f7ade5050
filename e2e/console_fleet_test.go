package e2e

import (
	"testing"

	"github.com/drover/drover"
)

func TestConsoleReachesACommandOnAnotherNode(t *testing.T) {
	f := newFleet(t)
	f.worker("big", "maxRunning: 1")
	b := f.laptop
	remote, err := b.as(testSession).Exec(b.ctx(), drover.Command{Node: "big", Terminal: true, Line: `echo ready; while read name; do echo "hello $name"; done`},
		drover.ExecOptions{Background: true})
	must(t, err)
	p := b.signedIn()
	p.click(".row .chip", "big")
	p.sees(screen, "ready")
	p.click("button.type", "")
	p.press("you\r")
	p.sees(screen, "hello you")
	p.click("button", "Log")
	p.sees(".log .line", "hello you")

	queued := b.send("big", "echo never")
	p.click(".row", "Waiting for a node")
	p.sees("h1.command", "echo never")
	p.click(".head button", "Stop")
	p.click("dialog button", "Stop")
	b.awaitTask(queued, drover.TaskCancelled)

	f.server.kill()
	p.sees(".banner", "")
	p.sees(".row .state", "unreachable")
	p.open("commands", b.spawn(testSession, "echo nearby; sleep 600"))
	p.sees(".log .line", "nearby")
	p.open("commands", remote.ID)
	p.sees(".badge", "unreachable")
	f.server.start()
	p.sees(screen, "hello you")
	p.lacks(".badge", "unreachable")

	p.click(".head button", "Stop")
	p.click("dialog button", "Stop")
	p.sees(".badge", "Stopped")
	b.awaitTask(remote.ID, drover.TaskCancelled)
}
