package e2e

import (
	"strconv"
	"strings"
	"testing"
)

func TestACommandInheritsNoDescriptorOrSignalSetting(t *testing.T) {
	for _, starter := range []string{"on demand", "serve"} {
		t.Run(starter, func(t *testing.T) {
			b := newBox(t)
			b.prelude = `trap '' HUP INT QUIT PIPE USR1 ALRM TERM TSTP TTIN TTOU CONT WINCH XFSZ RTMIN RTMAX; exec 7</dev/null 8>/dev/null`
			if starter == "serve" {
				b.serve()
			}
			m := b.mcp()
			for _, arguments := range []obj{{}, {"pty": true}, {"yieldMs": 60_000}} {
				equal(t, "the signals", m.exec("grep -E '^Sig(Ign|Blk)' /proc/self/status", arguments).Aggregated,
					"SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n")
				for _, command := range []string{"ls -1 /proc/self/fd", padded("ls -1 /proc/self/fd; :")} {
					equal(t, "the descriptors, with the one that lists them", m.exec(command, arguments).Aggregated, "0\n1\n2\n3\n")
				}
			}
		})
	}
}

func TestTheOOMKillerPrefersACommandToItsKeeper(t *testing.T) {
	b := newBox(t)
	m := b.mcp()
	id := m.start("read; cat /proc/$$/oom_score_adj /proc/$PPID/oom_score_adj")
	m.process("submit", id)
	scores := strings.Fields(m.finish(id).Aggregated)
	command, err := strconv.Atoi(scores[0])
	must(t, err)
	keeper, err := strconv.Atoi(scores[1])
	must(t, err)
	const highest = 1000
	if command <= keeper && command != highest {
		t.Errorf("the command's score is %d, and its keeper's %d", command, keeper)
	}
}
