package e2e

import (
	"testing"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/ledger"
)

func TestAFinishedChildIsArchivedAndThenPruned(t *testing.T) {
	b := newBox(t).hostFake("")
	b.say("other", "@@say hello")
	child := b.mcp().spawn("@@say done", awaited)
	age := func(by time.Duration) {
		b.alterDatabase(`UPDATE sessions SET archive_at = archive_at - ?`, by.Milliseconds())
	}
	listed := func(filter drover.SessionFilter) int {
		sessions, err := b.op.Sessions(b.ctx(), filter)
		must(t, err)
		return len(sessions)
	}
	equal(t, "the sessions", listed(drover.SessionFilter{}), 2)
	equal(t, "the children", listed(drover.SessionFilter{SpawnedBy: testSession}), 1)

	age(time.Hour)
	omits(t, b.cli("sessions").stdout, child.SessionKey)
	contains(t, b.cli("sessions", "--all").stdout, child.SessionKey)
	contains(t, b.transcriptOf(child.SessionKey), "done")

	b.alterDatabase(`INSERT INTO notices (id, session, task_id, client_pid, client_start, body)
		VALUES ('late', ?1, '', 0, 0, json_object('id', 'late', 'sessionKey', ?1, 'text', 'Its service has ended.'))`, child.SessionKey)
	age(ledger.Retention)
	b.crash() // a daemon prunes as it starts
	eventually(t, "the child to be pruned", func() bool { return listed(drover.SessionFilter{Archived: true}) == 1 })
	equal(t, "its transcript", b.transcriptOf(child.SessionKey), "")
	notices, err := b.op.Notices(b.ctx(), 0)
	must(t, err)
	equal(t, "the notices that nobody could read", len(notices), 0)
	contains(t, b.transcriptOf("other"), "hello")
}
