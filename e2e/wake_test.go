package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/drover/drover"
)

// settle waits until a session has had so many turns, and is idle with nothing to hear. It returns their prompts.
func (b *hostedBox) settle(session string, turns int) []string {
	b.t.Helper()
	eventually(b.t, fmt.Sprint(turns, " turns"), func() bool { return len(b.promptsOf(session)) >= turns })
	for _, task := range b.ownedBy(session, "agent") {
		b.outcome(task.RunID)
	}
	notices, err := b.as(session).Notices(b.ctx(), 0)
	must(b.t, err)
	equal(b.t, "the notices", len(notices), 0)
	prompts := b.promptsOf(session)
	if len(prompts) != turns {
		b.t.Fatalf("the prompts are %q", prompts)
	}
	return prompts
}

func TestACommandOrAChildWakesItsSessionOnce(t *testing.T) {
	onBothCLIs(t, "", func(t *testing.T, b *hostedBox) {
		hold, release := b.hold()
		pause, _, resume := b.pause()
		b.say("main", inBackground(hold+"; echo built-$((6*7))")+useDrover("sessions_spawn", obj{"task": pause + "@@say surveyed"})+"@@say started")
		release()
		contains(t, b.settleWake("main", 2), "not from a person", "built-42")
		resume()
		contains(t, b.settle("main", 3)[2], "Sub-agent completed", "surveyed")
	})
}

// settleWake is settle for the newest turn alone, while other work goes on.
func (b *hostedBox) settleWake(session string, turns int) string {
	b.t.Helper()
	eventually(b.t, fmt.Sprint(turns, " turns"), func() bool { return len(b.promptsOf(session)) >= turns })
	b.outcome(b.ownedBy(session, "agent")[0].RunID)
	return b.promptsOf(session)[turns-1]
}

func TestABurstMakesOneWake(t *testing.T) {
	b := newBox(t).hostFake("")
	b.say("main", "@@say ready")
	var ids []string
	for i := range 4 {
		ids = append(ids, b.spawn("main", fmt.Sprintf("until [ -e go ]; do sleep 0.01; done; echo part-%d", i)))
	}
	b.write("go", "")
	for _, id := range ids {
		b.ended(id)
	}
	b.awaitEmptyInbox()
	wakes := b.promptsOf("main")[1:]
	for i := range ids {
		equal(t, "the wakes that tell of a command", strings.Count(spaced(wakes...), fmt.Sprint("part-", i)), 1)
	}

	// A loaded machine may spread them out, so what must have merged is worked out from when they were posted.
	var posted []drover.Instant
	rows, err := b.database().Query(`SELECT body ->> '$.notice.createdAt' FROM events WHERE body ->> 'type' = 'notice' ORDER BY id`)
	must(t, err)
	defer rows.Close()
	for rows.Next() {
		posted = append(posted, 0)
		must(t, rows.Scan(&posted[len(posted)-1]))
	}
	must(t, rows.Err())
	if spread := posted[len(ids)-1] - posted[0]; spread < 250 && len(wakes) != 1 {
		t.Errorf("notices within %d ms made %d wakes", spread, len(wakes))
	}
}

func TestABusySessionIsWokenWhenItIsFree(t *testing.T) {
	b := newBox(t).hostFake("")
	pause, reached, resume := b.pause()
	b.send("main", pause+"@@say done")
	reached()
	b.ended(b.spawn("main", "echo first"))
	b.ended(b.spawn("main", "echo second"))
	equal(t, "the runs while it is busy", len(b.ownedBy("main", "agent")), 1)
	resume()
	contains(t, b.settle("main", 2)[1], "first", "second")
}

func TestAWakeSurvivesCrashes(t *testing.T) {
	b := newBox(t).hostFake("")
	hold, release := b.hold()
	pause, reached, resume := b.pause()
	b.say("main", inBackground(hold+"; echo built")+"@@say started\n"+strings.ReplaceAll(pause, "@@", "@@later "))
	b.crash()
	release()
	b.daemon()
	reached()
	b.crash()
	resume()
	contains(t, b.settle("main", 2)[1], "built")
}

func TestALoopOfWakesIsBounded(t *testing.T) {
	b := newBox(t).hostFake("")
	again := inBackground("echo again")
	b.say("main", again+"@@say started\n@@later "+again[2:])
	eventually(t, "the last wake", func() bool {
		log, _ := os.ReadFile(b.dir().Log()) // until it is there, it does not say so
		return strings.Contains(string(log), "woken too often")
	})
	b.settleWake("main", 11)
	b.ended(b.ownedBy("main", "exec")[0].SourceID)

	// Sessions are woken in one sweep, which would have taken the older notice too.
	b.say("witness", "@@say ready")
	b.spawn("witness", "echo news")
	b.settle("witness", 2)
	equal(t, "the runs", len(b.ownedBy("main", "agent")), 11)
	equal(t, "the notices that wait", len(b.inbox()), 1)

	b.say("main", "@@say enough\n@@later say heard")
	contains(t, b.settle("main", 13)[12], "again")
}

func TestCancellingAQueuedMessageCostsNoWake(t *testing.T) {
	b := newBox(t).hostFake("")
	pause, reached, resume := b.pause()
	b.send("main", pause+"@@say done")
	reached()
	b.ended(b.spawn("main", "echo built"))
	_, err := b.op.CancelTask(b.ctx(), b.send("main", "never mind"))
	must(t, err)
	resume()
	contains(t, b.settle("main", 2)[1], "built")
}
