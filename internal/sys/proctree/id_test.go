package proctree

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestSignalSparesAnotherProcessWithThePID(t *testing.T) {
	for name, signal := range map[string]func(ID, syscall.Signal) error{"Signal": ID.Signal, "by pid": ID.signalByPID} {
		t.Run(name, func(t *testing.T) {
			cmd := exec.Command("sleep", "300")
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = cmd.Process.Kill() })
			id, err := Identify(cmd.Process.Pid)
			if err != nil || !id.Alive() {
				t.Fatalf("Identify = %v, %v; want a live process", id, err)
			}
			earlier := ID{id.PID, id.Start - 1}
			if earlier.Alive() {
				t.Error("an earlier holder of the pid is alive")
			}
			_ = signal(earlier, syscall.SIGKILL)
			if err := signal(id, syscall.SIGTERM); err != nil {
				t.Fatal(err)
			}
			_ = cmd.Wait()
			if got := cmd.ProcessState.Sys().(syscall.WaitStatus).Signal(); got != syscall.SIGTERM {
				t.Errorf("ended by %v, want SIGTERM", got)
			}
			if err := id.Signal(syscall.SIGKILL); err != nil || id.Alive() {
				t.Errorf("after its end: Signal = %v, Alive = %v", err, id.Alive())
			}
			if _, err := Identify(id.PID); !errors.Is(err, syscall.ESRCH) {
				t.Errorf("after its end: Identify = %v, want ESRCH", err)
			}
		})
	}
}

func TestPIDsThatKillWouldTakeForGroupsAreGone(t *testing.T) {
	for _, pid := range []int{0, -1, -os.Getpid()} {
		if err := (ID{PID: pid}).signalByPID(0); !gone(err) {
			t.Errorf("signal to pid %d = %v, want ESRCH", pid, err)
		}
		if err := (ID{PID: pid}).Signal(0); err != nil || (ID{PID: pid}).Alive() {
			t.Errorf("pid %d: Signal = %v, or it is alive", pid, err)
		}
	}
}

func TestBootIDIsAUUID(t *testing.T) {
	if id := BootID(); len(id) != 36 || id != BootID() {
		t.Errorf("BootID = %q", id)
	}
}

func TestAnyArgumentsAreDisplayable(t *testing.T) {
	piece := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
	rapid.Check(t, func(t *rapid.T) {
		line := displayable(strings.Join(rapid.SliceOfN(piece, 0, 60).Draw(t, "arguments"), "\x00"))
		if len(line) > 200 || !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) {
			t.Fatalf("got %q", line)
		}
	})
}

func TestSurvivorsAreChosenWithCare(t *testing.T) {
	const self, ownSession = 50, 49
	row := func(pid, parent, session int) entry {
		return entry{Process: Process{ID: ID{pid, 7}, Parent: parent, Session: session}}
	}
	zombie := row(30, 1, 30)
	zombie.zombie = true
	table := []entry{
		row(1, 0, 1), row(2, 0, 0), row(3, 0, 0), row(4, 1, 1), row(5, 1, 1),
		row(9, 11, 9), row(10, 11, 20), row(11, 1, 20), row(20, 1, 20),
		zombie, row(31, 1, 30),
		row(41, 1, 40),
		row(49, 20, ownSession), row(self, 49, ownSession), row(51, self, 51),
	}
	for name, tt := range map[string]struct {
		known   []ID
		session int
		want    []int
	}{
		"nothing":                       {},
		"sessions, then descendants":    {known: []ID{{10, 7}}, want: []int{11, 20, 9, 10}},
		"a reused pid":                  {known: []ID{{10, 6}}},
		"a zombie's session":            {known: []ID{{30, 7}}, want: []int{31}},
		"a session without its leader":  {known: []ID{{40, 7}}, session: 40, want: []int{41}},
		"a reused session":              {known: []ID{{20, 6}}, session: 20},
		"the caller and init":           {known: []ID{{1, 7}, {49, 7}, {self, 7}}, session: ownSession},
		"sessions that are not its own": {known: []ID{{2, 7}, {4, 7}}, want: []int{2, 4}},
	} {
		var got []int
		for _, p := range survivors(table, tt.known, tt.session, self, ownSession) {
			got = append(got, p.PID)
		}
		if !slices.Equal(got, tt.want) {
			t.Errorf("%s: got %v, want %v", name, got, tt.want)
		}
	}
}

func BenchmarkIdentify(b *testing.B) {
	pid := os.Getpid()
	for b.Loop() {
		if _, err := Identify(pid); err != nil {
			b.Fatal(err)
		}
	}
}
