package e2e

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/testing/testenv"
)

// ledgerOnSmallDisk runs drover inside the disk's namespace. From outside, where the
// home is reached through /proc, SQLite would resolve its way out of it.
func ledgerOnSmallDisk(t *testing.T) (b *ledgerBox, disk string) {
	t.Helper()
	nsenter := testenv.Need(t, "nsenter")
	disk = smallDisk(t)
	plain := newBox(t)
	plain.home = disk + "/state"
	pid, _, _ := strings.Cut(strings.TrimPrefix(plain.home, "/proc/"), "/root")
	args := []string{nsenter, "--target", pid, "--mount"}
	if os.Getuid() != 0 {
		args = append(args, "--user", "--preserve-credentials")
	}
	plain.enter(args...)
	plain.daemon()
	return plain.withLedger(), disk
}

func TestOnAFullDiskTheLedgerFallsBehindAndCatchesUp(t *testing.T) {
	t.Parallel()
	for _, crash := range []bool{false, true} {
		t.Run(fmt.Sprint("crash ", crash), func(t *testing.T) {
			b, disk := ledgerOnSmallDisk(t)
			m := b.mcp()
			early := m.start("read a; seq 100000; exit 3")
			b.task(early)
			fillDisk(t, disk)

			late := m.start("read a; echo late-words; exit 4")
			for _, id := range []string{early, late} {
				_, err := b.op.Submit(b.ctx(), id, "", drover.Until{})
				must(t, err)
				_, err = b.op.Observe(b.ctx(), drover.Until{}, id)
				must(t, err)
			}
			_, err := b.op.Task(b.ctx(), "exec:"+late)
			equal(t, "the task is missing", errors.Is(err, drover.ErrNotFound), true)
			r := b.mcp("--session", "agent:main:other").process("log", early, obj{"limit": 1})
			contains(t, r.Text, "100000\n", "could not be stored", "no space left", "tasks and notices are late")
			contains(t, b.cli("status").stderr, "disk is full")
			if crash {
				killNow(t, b.daemon())
			}
			equal(t, "a command meanwhile", m.exec("echo runs").Aggregated, "runs\n")
			must(t, os.Remove(disk+"/filler"))

			equal(t, "the early task", b.task(early).Error, "Command failed (exit code 3)")
			equal(t, "the late task", b.task(late).Error, "Command failed (exit code 4)")
			r = m.exec("true")
			equal(t, "the notices", about(r.Notices), spaced(early, late))
			contains(t, r.Text, "late-words")
			equal(t, "the warnings", b.cli("status").stderr, "")
			killNow(t, b.daemon())
			equal(t, "the late output, now on the disk", m.process("log", late).Output, "late-words\n")
		})
	}
}

func TestStopKillLeavesNoKeeperOnAFullDisk(t *testing.T) {
	b, disk := ledgerOnSmallDisk(t)
	b.tasksOf(b.op, drover.TaskFilter{})
	fillDisk(t, disk)
	b.spawn(testSession, "read a")
	_, err := b.op.Observe(b.ctx(), drover.Until{}, b.spawn(testSession, "exit 1"))
	must(t, err)
	must(t, b.op.StopAll(b.ctx()))
	b.awaitNoKeepers()
}
