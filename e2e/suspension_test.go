package e2e

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/drover/drover"
)

type suspensionState struct {
	Status, SuspensionID string
	ExpiresAtMs          int64
	ActiveCount          int
	Blockers             []struct {
		Kind, Message string
		Count         int
	}
}

func (b *ledgerBox) suspension(step string, arguments obj) (state suspensionState) {
	b.t.Helper()
	must(b.t, b.ask(b.op, "gateway.suspend."+step, arguments, &state))
	return state
}

func TestWhatBlocksASuspension(t *testing.T) {
	b := newLedgerBox(t)
	m := b.mcp()
	blockers := func() string {
		t.Helper()
		state := b.suspension("prepare", obj{"requestId": "a"})
		text := fmt.Sprint(state.Status, " ", state.ActiveCount)
		for _, blocker := range state.Blockers {
			text += fmt.Sprint(" ", blocker.Kind, ":", blocker.Count)
			equal(t, "a blocker has a message", blocker.Message != "", true)
		}
		return text
	}
	holdRemoved, releaseRemoved := b.hold()
	holdCall, releaseCall := b.hold()
	b.ended(m.start("sleep 600 &"))
	running, removed := m.start("read a"), m.start("trap '' TERM; echo armed; "+holdRemoved)
	m.expect(removed, "armed")
	call := m.begin("exec", obj{"command": "echo $$ >pid; " + holdCall, "yieldMs": 120_000})
	b.pidIn("pid")
	equal(t, "with a call in flight", blockers(), "busy 3 background-exec:2 foreground-exec:1")
	releaseCall()
	m.result(call)
	b.crash()
	m.process("kill", running)
	m.process("remove", removed)
	equal(t, "with a removed command", blockers(), "busy 1 background-exec:1")
	releaseRemoved()
	eventually(t, "only the lingering one to be left", func() bool { return blockers() == "ready 0" })
}

func TestASuspensionRefusesNewWorkUntilItIsResumedOrExpires(t *testing.T) {
	b := newLedgerBox(t)
	m := b.mcp()
	ended := m.finish(m.start("echo kept")).ID
	before := time.Now()
	lease := b.suspension("prepare", obj{"requestId": "a"})
	granted := time.UnixMilli(lease.ExpiresAtMs).Add(-2 * time.Minute)
	equal(t, "it lasts two minutes", granted.UnixMilli() >= before.UnixMilli() && !granted.After(time.Now()), true)
	held := obj{"suspensionId": lease.SuspensionID}
	b.crash()

	m.exec("echo x >>runs").isRefusal(t, "suspended")
	contains(t, b.cli("exec", "echo x >>runs").stderr, "suspended")
	equal(t, "the runs", b.read("runs"), "")
	equal(t, "a log", m.process("log", ended).Output, "kept\n")
	equal(t, "the status", b.suspension("status", held).Status, "ready")
	equal(t, "the lease for the same request", b.suspension("prepare", obj{"requestId": "a"}).SuspensionID, lease.SuspensionID)
	for step, arguments := range map[string]obj{"prepare": {"requestId": "b"}, "status": {"suspensionId": "x"}, "resume": {"suspensionId": "x"}} {
		equal(t, "another's "+step+" conflicts", errors.Is(b.ask(b.op, "gateway.suspend."+step, arguments, nil), drover.ErrConflict), true)
	}
	equal(t, "an agent is denied", errors.Is(b.ask(b.as(testSession), "gateway.suspend.resume", held, nil), drover.ErrDenied), true)

	for range 2 {
		equal(t, "the status after resume", b.suspension("resume", held).Status, "running")
		b.crash()
		equal(t, "a code", m.exec("exit 3").code(), 3)
	}
	held = obj{"suspensionId": b.suspension("prepare", obj{"requestId": "b"}).SuspensionID}
	b.stopDaemon()
	b.alterDatabase(`UPDATE suspension SET expires_at = expires_at - 120000`)
	equal(t, "the status after two minutes", b.suspension("status", held).Status, "running")
	equal(t, "a code after two minutes", m.exec("exit 3").code(), 3)
}
