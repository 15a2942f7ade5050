package e2e

import (
	"os"
	"regexp"
	"syscall"
	"testing"
)

func TestOutputThatCannotBeWrittenStaysInTheLog(t *testing.T) {
	b := newBox(t)
	got := b.script(`echo only copy >f; $D exec 'cat f && rm f' >/dev/full`)
	equal(t, "the code", got.code, 125)
	named := regexp.MustCompile("`drover logs (\\w+)`").FindStringSubmatch(got.stderr)
	if named == nil {
		t.Fatalf("no log is named in %q", got.stderr)
	}
	equal(t, "the log", b.cli("logs", named[1]).stdout, "only copy\n")
}

func TestACommandThatCopiesItsOwnOutputDoesNotFillTheDisk(t *testing.T) {
	b := newBox(t)
	// The count bounds the loop, should it go unnoticed.
	got := b.script(`seq 1000000 >a; $D exec 'grep -h -m 30000000 . a out' >out`)
	equal(t, "it failed", got.code != 0, true)
	contains(t, got.stderr, "reading the file that its output goes to")
}

func TestACommandMayAppendAFileToItselfOnce(t *testing.T) {
	b := newBox(t)
	got := b.script(`head -c 30000000 /dev/zero >f; $D exec head -c 30000000 f >>f && wc -c <f`)
	equal(t, "the result", got, ran{stdout: "60000000\n"})
}

func TestExecPassesAHangUpOn(t *testing.T) {
	b := newBox(t)
	cmd, stdout := b.launch("exec", "trap 'echo reloaded; exit 7' HUP; echo ready; while :; do sleep 0.05; done 2>/dev/null")
	readThrough(t, stdout, "ready\n")
	must(t, cmd.Process.Signal(syscall.SIGHUP))
	got := restOf(cmd, stdout)
	equal(t, "the code", got.code, 7)
	equal(t, "the output", got.stdout, "reloaded\n")
}

func TestDetachedExecRefusesInputOnASocket(t *testing.T) {
	b := newBox(t)
	for input, wantCode := range map[string]int{"data": 125, "": 0} {
		ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
		must(t, err)
		ours := os.NewFile(uintptr(ends[0]), "ours")
		theirs := os.NewFile(uintptr(ends[1]), "theirs")
		_, err = ours.WriteString(input)
		must(t, err)
		must(t, ours.Close())
		cmd := b.command("exec", "-d", "cat")
		cmd.Stdin = theirs
		equal(t, "the code with the input "+input, b.run(cmd).code, wantCode)
		must(t, theirs.Close())
	}
}
