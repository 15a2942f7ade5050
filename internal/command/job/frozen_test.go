package job

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover/drover/internal/keeper/protocol"
)

func TestWhatIsDoneAboutASilentKeeperAndWhen(t *testing.T) {
	// Each map gives the first check at which a remedy is applied. The others never are.
	for needed, want := range map[need]map[remedy]int{
		needsNothing: {ping: 30, resume: 31},
		needsAnswer:  {ping: 2, resume: 3, failCalls: 34},
		needsStart:   {ping: 1, resume: 2, killKeeper: 33},
		needsEnd:     {ping: 1, resume: 2, killKeeper: 6},
	} {
		var s silence
		first := map[remedy]int{}
		for check := 100; check > 0; check-- {
			if action := s.check(false, needed); first[action] == 0 {
				first[action] = s.checks
			}
		}
		for _, action := range []remedy{ping, resume, failCalls, killKeeper} {
			if first[action] != want[action] {
				t.Errorf("need %d: remedy %d first comes at check %d, want %d", needed, action, first[action], want[action])
			}
		}
	}
}

func TestAKeeperThatAnswersItsPingsIsLeftAlone(t *testing.T) {
	var s silence
	last := noRemedy
	for range 100 {
		last = s.check(last == ping, needsEnd)
		if last > ping {
			t.Fatalf("remedy %d was applied", last)
		}
	}
}

func TestACallThatItsKeeperNeverAnswersCanBeFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, keepers := net.Pipe()
		defer ours.Close()
		go io.Copy(io.Discard, keepers) //nolint:errcheck // it ends with the pipe
		l := newLink(ours)
		time.AfterFunc(time.Minute, l.failCalls)
		_, err := l.call(context.Background(), protocol.Request{Call: "a"})
		if !errors.Is(err, ErrUnreachable) || l.hasCalls() {
			t.Errorf("the error is %v, and calls remain: %t", err, l.hasCalls())
		}
	})
}

func TestEachStepOfTheClockIsNoticedOnce(t *testing.T) {
	var watch clockWatch
	for _, c := range []struct {
		what            string
		wall, monotonic time.Duration
		moved           bool
	}{
		{"time passes", time.Hour, time.Hour, false},
		{"a suspend", 9 * time.Hour, time.Hour, true},
		{"time passes after it", 10 * time.Hour, 2 * time.Hour, false},
		{"the clock is set back", 9 * time.Hour, 2 * time.Hour, true},
	} {
		if moved := watch.moved(c.wall, c.monotonic); moved != c.moved {
			t.Errorf("%s: moved is %t", c.what, moved)
		}
	}
}

func TestTheRoomForLingeringCommands(t *testing.T) {
	for _, c := range []struct {
		descriptors  uint64
		active, want int
	}{{1 << 63, 2048, 2048}, {1024, 0, 958}, {1024, 100, 758}, {1024, 480, 0}} {
		if got := lingeringRoom(c.descriptors, c.active); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
