package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/drover/drover/internal/sys/proctree"
	"github.com/drover/drover/internal/sys/self"
)

var (
	chaosKills    = flag.Int("chaos.kills", 12, "how often the chaos run kills the daemon")
	chaosCommands = flag.Int("chaos.commands", 200, "how many commands the chaos run starts")
	chaosSeed     = flag.Uint64("chaos.seed", 1, "chooses the chaos run's commands and kills; the timing is the machine's")
)

const chaosAgents = 8

// chaos is one run: agents that do work through drover mcp, while the daemon is killed under them.
type chaos struct {
	*ledgerBox
	work   []*chaosWork
	agents []*chaosAgent
	// upheavals grows before and after each kill, so two equal readings have no kill between them.
	upheavals atomic.Int64
	repeats   atomic.Int64 // of output or a notice, where a kill allows that
}

func TestChaos(t *testing.T) {
	if *chaosKills < 0 || *chaosCommands < 1 {
		t.Fatal("-chaos.kills must not be negative, and -chaos.commands must be at least 1")
	}
	c := &chaos{ledgerBox: newLedgerBox(t)}
	t.Logf("seed %d, %d commands, %d kills", *chaosSeed, *chaosCommands, *chaosKills)
	c.daemon()
	history := c.recordEvents()
	c.wreak(rand.New(rand.NewPCG(*chaosSeed, 0)))
	if t.Failed() {
		return
	}
	c.tallyRuns()
	c.tallyNotices(history())
	c.tallyDescriptors()
	c.tallyProcesses()
	c.tallyFolders()
}

// wreak hands out the work, and kills the daemon between one piece and the next.
func (c *chaos) wreak(random *rand.Rand) {
	// The last tenth has no kills, so that one daemon lives long enough to show a leak.
	killsBefore := map[int]int{}
	for range *chaosKills {
		killsBefore[random.IntN(max(*chaosCommands*9/10, 1))]++
	}
	queue := make(chan *chaosWork)
	var agents sync.WaitGroup
	for i := range chaosAgents {
		session := fmt.Sprint("agent:main:chaos-", i)
		agent := &chaosAgent{chaos: c, mcp: c.mcp("--session", session), rides: map[string]chaosRide{}}
		c.agents = append(c.agents, agent)
		agents.Go(func() { agent.serve(queue) })
	}
	defer agents.Wait()
	defer close(queue)
	for serial := 0; serial < *chaosCommands && !c.t.Failed(); serial++ {
		for range killsBefore[serial] {
			c.kill(random)
		}
		work := newChaosWork(serial, random)
		c.work = append(c.work, work)
		queue <- work
	}
}

// kill does not wait for the daemon to listen, so some kills hit one that is recovering from the last.
func (c *chaos) kill(random *rand.Rand) {
	pause, watchdogToo := time.Duration(random.IntN(10_000))*time.Microsecond, random.IntN(4) > 0
	var daemons []proctree.ID
	eventually(c.t, "a daemon", func() bool {
		daemons = c.processes()[self.Daemon]
		return len(daemons) > 0
	})
	time.Sleep(pause)
	c.upheavals.Add(1)
	defer c.upheavals.Add(1)
	if watchdogToo {
		for _, watchdog := range c.processes()[self.Watchdog] {
			must(c.t, watchdog.Signal(syscall.SIGKILL))
		}
	}
	// A keeper looks like its daemon between fork and exec.
	killNow(c.t, slices.MinFunc(daemons, func(a, b proctree.ID) int { return cmp.Or(cmp.Compare(a.Start, b.Start), a.PID-b.PID) }))
}

// processes returns, by argv[0], those that work in the box or were started for its home.
func (b *box) processes() map[string][]proctree.ID {
	found := map[string][]proctree.ID{}
	folders, err := filepath.Glob("/proc/[0-9]*")
	must(b.t, err)
	for _, folder := range folders {
		line, _ := os.ReadFile(folder + "/cmdline") // one that has just ended has neither
		cwd, _ := os.Readlink(folder + "/cwd")
		argv := strings.Split(string(line), "\x00")
		if len(argv) < 2 || argv[1] != b.home && !strings.HasPrefix(cwd, b.root+"/") {
			continue
		}
		pid, _ := strconv.Atoi(filepath.Base(folder))
		if id, err := proctree.Identify(pid); err == nil {
			found[argv[0]] = append(found[argv[0]], id)
		}
	}
	return found
}
