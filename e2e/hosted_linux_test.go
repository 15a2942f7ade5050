package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/sys/proctree"
	"github.com/drover/drover/internal/testing/fakemodel"
)

func TestHostedCredentialIsInNoArgumentEnvironmentOrFile(t *testing.T) {
	onBothCLIs(t, "", func(t *testing.T, b *hostedBox) {
		b.env = append(b.env, "ANTHROPIC_API_KEY=made-up-and-outranked")
		equal(t, "the credential", b.say("main", "private words\n@@credential"), fakemodel.Credential("key", madeUpKey))
		for _, tool := range []string{"Bash", "mcp__drover__exec"} {
			reply := b.say("main", fakemodel.Use(tool, obj{"command": "env; cat <&3"}))
			contains(t, reply, "HOME=")
			omits(t, reply, madeUpKey, "outranked")
		}
		cli := b.cliOf("main")
		for _, process := range []proctree.ID{cli.process, cli.keeper, b.daemon()} {
			for _, name := range []string{"cmdline", "environ"} {
				content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", process.PID, name))
				must(t, err)
				omits(t, string(content), madeUpKey, "private words")
			}
		}
		equal(t, "the files with the key", spaced(filesWith(b.root, madeUpKey)...), b.keyFile)
	})
}

func TestHostedAgentWaitsOnAFullDisk(t *testing.T) {
	const size = 150_000 // with its delta and its result, more than a pipe and a keeper's memory hold
	ledger, disk := ledgerOnSmallDisk(t)
	b := ledger.hostFake("")
	pause, reached, resume := b.pause()
	after, passed, goOn := b.pause()
	goOn()
	id := b.send("main", pause+fmt.Sprintf("@@big %d\n", size)+after+fakemodel.Bash("echo x >>runs")+"@@say done")
	reached()
	stream := jobdir.StreamDir(b.dir().Job(b.cliOf("main").job))
	fillDisk(t, disk)
	before := bytesUnder(stream)
	resume()
	run, err := b.op.WaitRun(b.ctx(), id, 600*time.Millisecond)
	must(t, err)
	equal(t, "the run meanwhile", run.Status, drover.RunUnfinished)
	equal(t, "the spool has taken the text", bytesUnder(stream)-before >= size, false)
	equal(t, "the runs meanwhile", b.read("runs"), "")
	contains(t, fmt.Sprint(b.call("agent", obj{"message": "hi", "idempotencyKey": "k"}, nil)), "disk is full")
	killNow(t, b.daemon())

	must(t, os.Remove(disk+"/filler"))
	passed()
	equal(t, "the reply", b.reply(id), "done")
	equal(t, "the transcript is whole", b.transcriptOf("main") == "user|"+strings.Repeat("x", size)+"|Bash|tool|done", true)
	equal(t, "the runs", b.read("runs"), "x\n")
}
