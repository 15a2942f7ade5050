package output

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/drover/drover/internal/testing/testenv"
)

// converse types at a program's first prompt, and returns all that it writes up to the prompt after "is 42".
func converse(t *testing.T, argv []string, prompt, typed string) string {
	cmd := exec.Command(testenv.Need(t, argv[0]), argv[1:]...)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"TERM=xterm-256color", "LANG=C.UTF-8", "HOME=" + cmd.Dir, "PATH=" + os.Getenv("PATH"), "PS1=sh> "}
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 80, Rows: 30})
	if err != nil {
		t.Fatal(err)
	}
	stop := func() { _ = cmd.Process.Kill() }
	watchdog := time.AfterFunc(time.Minute, stop)
	defer func() {
		watchdog.Stop()
		stop()
		terminal.Close()
		_ = cmd.Wait()
	}()
	readUntil := func(pattern string) (raw string) {
		for buffer := make([]byte, 4096); !re(pattern).MatchString(clean(t, raw)); {
			n, err := terminal.Read(buffer)
			if err != nil {
				t.Fatalf("%v before %q in %q", err, pattern, raw)
			}
			raw += string(buffer[:n])
		}
		return raw
	}
	readUntil(prompt + "$")
	if _, err := terminal.WriteString(typed); err != nil {
		t.Fatal(err)
	}
	return readUntil(`(?s)is 42.*` + prompt + "$")
}

// checkEcho replays a conversation at once and byte by byte. Only the typed text has "needle".
func checkEcho(t *testing.T, raw, prompt, typed string) {
	answer := strings.LastIndex(raw, "is 42")
	for _, step := range []int{1, len(raw)} {
		matchesAt := func(pattern string) int {
			m := NewMatcher(re(pattern), 0, typed)
			for end := step; end <= len(raw); end += step {
				if advance(t, m, inMemory(raw[:end])) {
					return end
				}
			}
			return -1
		}
		if at := matchesAt("needle"); at >= 0 {
			t.Errorf("step %d: the echo matched in %q", step, raw[:at])
		}
		for _, pattern := range []string{"^is 42$", prompt} {
			if at := matchesAt(pattern); at < answer {
				t.Errorf("step %d: %q matched at byte %d of %q", step, pattern, at, raw)
			}
		}
	}
}

var padding = strings.Repeat("needle and thread ", 12)

var pythonInputs = map[string]string{
	"short":   "needle = 6; print('is', needle*7)\r",
	"wrapped": "print('is', 6*7) # " + padding + "\r",
	"block":   "for needle in [6]:\r  print('is', needle*7)\r\r",
}

func TestEchoOfRealPrograms(t *testing.T) {
	shellInputs := map[string]string{
		"short":   "needle=6; echo is $((needle*7))\r",
		"wrapped": "echo is $((6*7)) # " + padding + "\r",
		"wide":    "echo is $((6*7)) # 日本語 needle\r",
	}
	for name, program := range map[string]struct {
		argv   []string
		prompt string
		inputs map[string]string
	}{
		"tty":      {[]string{"bash", "--norc", "--noediting"}, "sh> ", shellInputs},
		"readline": {[]string{"bash", "--norc"}, "sh> ", shellInputs},
		"paste": {[]string{"bash", "--norc"}, "sh> ", map[string]string{
			"line":  "\x1b[200~needle=6; echo is $((needle*7))\x1b[201~\r",
			"lines": "\x1b[200~needle=6\recho is $((needle*7))\x1b[201~\r",
		}},
		"python": {[]string{"python3", "-q"}, ">>> ", pythonInputs},
		"node": {[]string{"node"}, "> ", map[string]string{
			"short":   "needle = 6; console.log('is ' + needle*7)\r",
			"wrapped": "console.log('is ' + 6*7) // " + padding + "\r",
			"block":   "for (const needle of [6]) {\rconsole.log('is ' + needle*7)\r}\r",
		}},
	} {
		for kind, typed := range program.inputs {
			t.Run(name+"/"+kind, func(t *testing.T) {
				checkEcho(t, converse(t, program.argv, program.prompt, typed), program.prompt, typed)
			})
		}
	}
}

// From 3.13 on, Python has its own editor, which draws the prompt again for each key.
func TestEchoOfRecordedPython(t *testing.T) {
	for _, kind := range []string{"short", "block"} {
		checkEcho(t, recording(t, "echo-python3.13-"+kind), ">>> ", pythonInputs[kind])
	}
}
