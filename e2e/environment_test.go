package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/testing/testenv"
)

// padded makes a command too large for an argument or a variable.
func padded(command string) string { return "#" + strings.Repeat("x", 200_000) + "\n" + command }

func TestACommandGetsItsCallersEnvironmentAndNothingOfDrovers(t *testing.T) {
	b := newBox(t)
	base := b.env
	b.env = append(slices.Clone(base), "STARTER=first", "TZ=UTC", "DROVER_OTHER=1", "TMPDIR="+b.root)
	b.daemon()
	b.env = append(slices.Clone(base), "MINE=two\nlines", "BYTES=\xff", "PAGER=less", "SHADOWED=old")
	m := b.mcp()

	want := []string{
		"ADDED", "AWS_PAGER", "BYTES", "DROVER_EDITOR", "DROVER_HOME", "EDITOR", "GH_PAGER", "GIT_EDITOR", "GIT_PAGER",
		"GIT_SEQUENCE_EDITOR", "GORACE", "HOME", "LANG", "MANPAGER", "MINE",
		"OPENCLAW_SHELL", "PAGER", "PATH", "PSQL_PAGER", "PWD", "PYTHONUNBUFFERED", "SHADOWED", "SHLVL", "SYSTEMD_PAGER", "_",
	}
	const names = `awk 'BEGIN { for (name in ENVIRON) if (name !~ /^AWK/) print name }'`
	for _, command := range []string{names, "set -a; " + names + " | cat", padded(names)} {
		got := strings.Fields(m.exec(command, obj{"env": obj{"ADDED": "1"}}).Aggregated)
		slices.Sort(got)
		equal(t, "the variables", strings.Join(got, " "), strings.Join(want, " "))
	}
	r := m.exec(`echo "$MINE $SHADOWED $PAGER $GIT_PAGER $OPENCLAW_SHELL $PYTHONUNBUFFERED ${EMPTY-unset}."; [ "$BYTES" = $'\xff' ]`,
		obj{"env": obj{"SHADOWED": "new", "GIT_PAGER": "mine", "EMPTY": "", "OPENCLAW_SHELL": "other"}})
	equal(t, "the values", r.Aggregated, "two\nlines new cat mine exec 1 .\n")
	equal(t, "the test of a value that is not UTF-8", r.code(), 0)
}

func TestEachCallerHasItsOwnUmask(t *testing.T) {
	b := newBox(t)
	for _, umask := range []string{"0027", "0000", "0077"} {
		b.prelude = "umask " + umask
		equal(t, "the umask over MCP", b.mcp().exec("umask").Aggregated, umask+"\n")
		equal(t, "the umask from the command line", b.cli("exec", "umask").stdout, umask+"\n")
	}
}

func TestWorkdir(t *testing.T) {
	b := newBox(t)
	user := filepath.Join(b.root, "home")
	for _, dir := range []string{b.work + "/a b", user + "/sub"} {
		must(t, os.Mkdir(dir, 0o700))
	}
	must(t, os.Symlink("a b", b.work+"/link"))
	b.write("file", "")
	m := b.mcp()
	for given, want := range map[string]string{
		"": b.work, ".": b.work, "a b/": b.work + "/a b", "link": b.work + "/link", "..": b.root, "/": "/", "~": user, "~/sub": user + "/sub",
	} {
		r := m.exec("pwd", obj{"workdir": given})
		equal(t, "pwd in "+given, r.Aggregated, want+"\n")
		equal(t, "cwd for "+given, r.Dir, want)
	}
	for given, cause := range map[string]string{"missing": b.work + "/missing does not exist", "file": "not a directory", "a\x00b": "NUL"} {
		m.exec("touch "+b.work+"/ran", obj{"workdir": given, "background": true}).isRefusal(t, cause)
	}
	equal(t, "the files made", m.exec("ls").Aggregated, "a b\nfile\nlink\n")
	equal(t, "the sessions", len(m.listed()), 0)
}

func TestAClientWhoseFolderIsGoneCanNameAnother(t *testing.T) {
	b := newBox(t)
	b.prelude = "mkdir gone; cd gone"
	m := b.mcp()
	must(t, os.Remove(b.work+"/gone"))
	m.exec("pwd").isRefusal(t, "gone does not exist")
	equal(t, "the output", m.exec("pwd", obj{"workdir": "/"}).Aggregated, "/\n")
}

func TestTheShellIsBashOrZshAndReadsNoStartupFile(t *testing.T) {
	b := newBox(t)
	zsh := testenv.Need(t, "zsh")
	for _, name := range []string{".bashrc", ".bash_profile", ".profile", ".zshenv", ".zshrc", ".zprofile"} {
		b.write("../home/"+name, "echo read "+name+"\n")
	}
	base := b.env
	for shell, want := range map[string]string{zsh: "zsh", "/bin/bash": "bash", "/bin/sh": "bash", "/usr/bin/fish": "bash", "/missing/zsh": "bash", "": "bash"} {
		b.env = append(slices.Clone(base), "SHELL="+shell, "SSH_CLIENT=127.0.0.1 1 22")
		m := b.mcp()
		const which = `echo ${ZSH_VERSION:+zsh}${BASH_VERSION:+bash}; exit 4`
		for _, r := range []result{m.exec(which), m.exec(padded(which)), m.exec(which, obj{"pty": true})} {
			equal(t, "the output with SHELL="+shell, r.Aggregated, want+"\n")
			equal(t, "the code with SHELL="+shell, r.code(), 4)
		}
		equal(t, "a crash under "+shell, m.exec(`sh -c 'kill -KILL $$'`).ExitSignal, "SIGKILL")
		equal(t, "a typo under "+shell, m.exec("true; no-such-program").FailureKind, "shell-command-not-found")
	}
}

func TestAPatternInACommandDoesNotMatchItsOwnShell(t *testing.T) {
	b := newBox(t)
	testenv.Need(t, "pgrep")
	m := b.mcp()
	for _, command := range []string{
		"pgrep -s 0 -f needle", "A=b pgrep -s 0 -f needle", "pgrep -s 0 -f needle >/dev/null", "true && pgrep -s 0 -f needle || exit",
		"command\tpgrep -s 0 -f needle", "'eval' pgrep -s 0 -f needle", "A=b eval pgrep -s 0 -f needle",
		"pgrep -s 0 -f 'drover|script|command' || exit", padded("pgrep -s 0 -f 'needle|drover|script' || exit"),
	} {
		if r := m.exec(command); r.code() != 1 {
			t.Errorf("%.60q found something: %s", command, r.Text)
		}
	}
}

func TestStandardStreams(t *testing.T) {
	m := newBox(t).mcp()
	large := strings.Repeat("0123456789abcde\n", 1<<16)
	for _, c := range []struct {
		name, command string
		arguments     obj
		want          string
	}{
		{"both streams keep their order", "for i in 1 2; do echo o$i; echo e$i >&2; echo d$i >/dev/stderr; done", nil, "o1\ne1\nd1\no2\ne2\nd2\n"},
		{"output is a pipe", "[ -p /dev/stdout ] && [ /dev/stdout -ef /dev/stderr ] && echo pipe", nil, "pipe\n"},
		{"a plain call reads nothing", "cat; [ /dev/stdin -ef /dev/null ] && echo null", nil, "null\n"},
		{"stdin ends", "tr a-z A-Z", obj{"stdin": "abc"}, "ABC"},
		{"stdin is larger than a pipe", "wc -l | tr -d ' '", obj{"stdin": large}, "65536\n"},
		{"stdin is not read", "echo unread", obj{"stdin": large}, "unread\n"},
		{"a terminal", "echo $TERM; stty size", obj{"pty": true}, "xterm-256color\n30 120\n"},
		{"a terminal's size", "stty size </dev/tty", obj{"pty": true, "cols": 80, "rows": 24}, "24 80\n"},
		{"stdin ends on a terminal", "cat >/dev/null; echo", obj{"pty": true, "stdin": "echoed"}, "echoed\n"},
		{"no terminal otherwise", "(: </dev/tty) 2>/dev/null || echo none", nil, "none\n"},
	} {
		r := m.exec(c.command, c.arguments)
		equal(t, c.name, r.Aggregated, c.want)
		equal(t, c.name+": the status", r.Status, drover.Completed)
	}
}
