package shellrules

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/drover/drover/internal/command/shell"
)

const (
	// hookTimeout is what Gemini CLI allows a hook that sets no limit.
	hookTimeout = time.Minute
	// maxHookOutput is far above a hook's verdict.
	maxHookOutput = 1 << 20
)

// guardHook is a program of the user's that a client runs before each shell command.
type guardHook struct {
	command string
	dir     string
	env     shell.Env
	timeout time.Duration
}

// hookAnswer has the members of Gemini CLI's answer and of Cursor's.
type hookAnswer struct {
	Decision     string `json:"decision"`
	Permission   string `json:"permission"`
	Continue     *bool  `json:"continue"`
	Reason       string `json:"reason"`
	AgentMessage string `json:"agent_message"`
	Specific     struct {
		Input json.RawMessage `json:"tool_input"`
	} `json:"hookSpecificOutput"`
}

// cappedBuffer drops what is written past maxHookOutput.
type cappedBuffer struct{ kept []byte }

func (b *cappedBuffer) Write(p []byte) (int, error) {
	b.kept = append(b.kept, p[:min(len(p), maxHookOutput-len(b.kept))]...)
	return len(p), nil
}

// check shows the hook an event about a command, and returns a refusal unless the hook lets that pass.
func (h guardHook) check(ctx context.Context, command string, event any) error {
	input, err := json.Marshal(event)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, h.timeout)
	defer cancel()
	var stdout, stderr cappedBuffer
	cmd := exec.CommandContext(ctx, "bash", "-c", h.command)
	cmd.Dir = h.dir
	cmd.Env = h.env
	cmd.Stdin = bytes.NewReader(input)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	err = cmd.Run()

	var answer hookAnswer
	_ = json.Unmarshal(stdout.kept, &answer) // a hook may print plain text, or nothing
	says := func(words ...string) bool {
		return slices.Contains(words, answer.Decision) || slices.Contains(words, answer.Permission)
	}
	name := "the hook " + h.command
	const warns, blocks = 1, 2 // exit codes
	code := cmd.ProcessState.ExitCode()
	switch {
	case code == blocks, says("deny", "block"), answer.Continue != nil && !*answer.Continue:
		return denied(command, name+" says: "+answer.Reason+answer.AgentMessage+string(bytes.TrimSpace(stderr.kept)))
	case says("ask"):
		return mustAsk(command, name)
	case answer.Specific.Input != nil:
		return leftToClient("%s rewrites the command", name)
	case err != nil && code != warns && !errors.Is(err, exec.ErrWaitDelay):
		return leftToClient("%s failed: %v", name, err)
	}
	return nil
}
