package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/testing/fakemodel"
	"github.com/drover/drover/internal/testing/testenv"
)

// BenchmarkHostedWarmTurn alternates between a bare CLI on pipes and a hosted session, so that
// both meet the same load and have as long a history. It reports medians, and the best
// turn of each, which other work on the machine disturbs least.
func BenchmarkHostedWarmTurn(b *testing.B) {
	b.Run("same tools", func(b *testing.B) { benchmarkHostedWarmTurn(b, true) })
	b.Run("no tools", func(b *testing.B) { benchmarkHostedWarmTurn(b, false) })
}

// With sameTools the bare CLI also streams its text and offers its model drover's tools, which costs it time.
func benchmarkHostedWarmTurn(b *testing.B, sameTools bool) {
	program := testenv.Agent(b, "DROVER_TEST_CLAUDE")
	root := b.TempDir()
	env := append(fakemodel.Start(b).Env(), "HOME="+root, "TMPDIR="+root, "PATH=/usr/bin:/bin", "ANTHROPIC_API_KEY="+madeUpKey)
	var flags []string
	if sameTools {
		flags = []string{"--include-partial-messages", "--permission-prompt-tool=stdio", fmt.Sprintf(
			`--mcp-config={"mcpServers":{"drover":{"command":%q,"args":["mcp","--home",%q],"alwaysLoad":true}}}`, binary, filepath.Join(root, "state"))}
	}
	hostedTurn := hostedTurns(b, program, root, env)
	turns := []func(){bareTurns(b, program, root, env, flags), hostedTurn}
	const warmUp = 3
	for range warmUp {
		turns[0]()
		turns[1]()
	}
	var bare, hosted, added []time.Duration
	timed := func(turn func()) time.Duration {
		time.Sleep(20 * time.Millisecond) // the other CLI is still tidying up after its result
		began := time.Now()
		turn()
		return time.Since(began)
	}
	for b.Loop() {
		without, with := timed(turns[0]), timed(turns[1])
		bare, hosted, added = append(bare, without), append(hosted, with), append(added, with-without)
	}
	b.ReportMetric(0, "ns/op")
	for unit, times := range map[string][]time.Duration{"bare-ms": bare, "hosted-ms": hosted, "added-ms": added} {
		slices.Sort(times)
		b.ReportMetric(times[len(times)/2].Seconds()*1000, unit)
	}
	b.ReportMetric(bare[0].Seconds()*1000, "bare-best-ms")
	b.ReportMetric(hosted[0].Seconds()*1000, "hosted-best-ms")
}

func needNoError(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// bareTurns gives a CLI with no host. A turn writes a prompt, and skips lines up to the result.
func bareTurns(b *testing.B, program, dir string, env, flags []string) (turn func()) {
	cmd := exec.Command(program, "--output-format=stream-json", "--verbose", "--input-format=stream-json", "--setting-sources=user")
	cmd.Args, cmd.Dir, cmd.Env = append(cmd.Args, flags...), dir, env
	stdin, err := cmd.StdinPipe()
	needNoError(b, err)
	pipe, err := cmd.StdoutPipe()
	needNoError(b, err)
	needNoError(b, cmd.Start())
	b.Cleanup(func() {
		stdin.Close()
		needNoError(b, cmd.Wait())
	})
	stdout := bufio.NewReader(pipe)
	return func() {
		_, err := fmt.Fprintf(stdin, `{"type":"user","uuid":%q,"message":{"role":"user","content":"hello"},"client_composed":true}`+"\n", uuid.NewString())
		for line := []byte(nil); err == nil && !bytes.Contains(line, []byte(`"result":"ok"`)); {
			line, err = stdout.ReadBytes('\n')
		}
		needNoError(b, err)
	}
}

// hostedTurns gives a turn that is agent and then agent.wait, from the Go client.
func hostedTurns(b *testing.B, program, dir string, env []string) (turn func()) {
	state := filepath.Join(dir, "state")
	needNoError(b, os.Mkdir(state, 0o700))
	needNoError(b, os.WriteFile(filepath.Join(state, "config.json5"), fmt.Appendf(nil, "{runtimes: {claude: {command: %q}}}", program), 0o600))
	operator, err := drover.Dial(drover.Options{Home: state, Binary: binary})
	needNoError(b, err)
	b.Cleanup(func() {
		needNoError(b, exec.Command(binary, "stop", "--kill", "--home", state).Run())
		operator.Close()
	})
	client := operator.As(drover.Caller{Session: "main", Dir: dir, Env: env})
	return func() {
		run, err := client.SendPrompt(b.Context(), drover.Prompt{Text: "hello"})
		needNoError(b, err)
		run, err = client.WaitRun(b.Context(), run.ID, patience)
		if needNoError(b, err); run.Reply != "ok" {
			b.Fatalf("the run gave %+v", run)
		}
	}
}
