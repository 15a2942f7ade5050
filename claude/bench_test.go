package claude_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/drover/drover/claude"
)

// BenchmarkWarmTurn takes turns between a session and a bare CLI with the same
// arguments, so that both see the same load and history. It reports medians.
func BenchmarkWarmTurn(b *testing.B) {
	b.Run("real", func(b *testing.B) { benchmarkWarmTurn(b, realCLI(b)) })
	b.Run("fake", func(b *testing.B) { benchmarkWarmTurn(b, newRig(b, self(b))) })
}

func benchmarkWarmTurn(b *testing.B, r *rig) {
	s := r.session()
	hosted := func() { r.wantReply(s, "hello", "ok") }
	hosted()
	bare := bareCLI(r, r.launches()[0])
	bare()

	var times [2][]time.Duration
	for b.Loop() {
		for i, turn := range []func(){bare, hosted} {
			began := time.Now()
			turn()
			times[i] = append(times[i], time.Since(began))
		}
	}
	b.ReportMetric(0, "ns/op")
	for i, unit := range []string{"bare-ms/turn", "session-ms/turn"} {
		slices.Sort(times[i])
		b.ReportMetric(times[i][len(times[i])/2].Seconds()*1000, unit)
	}
}

// bareCLI's turn writes a prompt, and skips lines up to the result.
func bareCLI(r *rig, command claude.Command) (turn func()) {
	command.Credential = []byte(madeUpKey)
	process, err := claude.Launch(r.ctx, command)
	check(r, err)
	r.Cleanup(func() {
		_, err := process.Stop(context.Background())
		process.Close()
		check(r, err)
	})
	stdout := bufio.NewReader(process)
	return func() {
		const prompt = `{"type":"user","uuid":%q,"message":{"role":"user","content":"hello"},"client_composed":true}` + "\n"
		check(r, process.Send(r.ctx, "", fmt.Appendf(nil, prompt, uuid.NewString())))
		for line := []byte(nil); !bytes.Contains(line, []byte(`"result":"ok"`)); {
			line, err = stdout.ReadBytes('\n')
			check(r, err)
		}
	}
}
