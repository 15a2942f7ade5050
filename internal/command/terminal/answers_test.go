package terminal

import (
	"fmt"
	"strings"
	"testing"
)

func TestAnswers(t *testing.T) {
	for output, want := range map[string]string{
		"abc\x1b[6n\r\n日\x1b[?6nmore":                  "\x1b[1;4R\x1b[?2;3R",
		"\x1b[999;999Hx\x1b[6n":                        "\x1b[24;80R",
		"\x1b[5;9r\x1b[?6h\n\x1b[6n":                   "\x1b[2;1R",
		"\x1b[5n\x1b[?996n":                            "\x1b[0n\x1b[?997;1n",
		"\x1b[c\x1b[0c\x1bZ":                           strings.Repeat("\x1b[?62;22c", 3),
		"\x1b[>c\x1b[=c\x1b[>0q":                       "\x1b[>1;10;0c\x1bP!|00000000\x1b\\\x1bP>|drover\x1b\\",
		"\x1b[18t\x1b[14t":                             "\x1b[8;24;80t\x1b[4;0;0t",
		"\x1b[?1$p\x1b[?1h\x1b[?1$p":                   "\x1b[?1;2$y\x1b[?1;1$y",
		"\x1b[?7$p\x1b[4$p\x1b[?2027$p":                "\x1b[?7;1$y\x1b[4;2$y\x1b[?2027;0$y",
		"\x1b]11;?\x1b\\":                              "\x1b]11;rgb:0000/0000/0000\x1b\\",
		"\x1b]10;?;?\a":                                "\x1b]10;rgb:ffff/ffff/ffff\a\x1b]11;rgb:0000/0000/0000\a",
		"\x1b]4;1;?;110;?;255;?;256;?\a":               "\x1b]4;1;rgb:cdcd/0000/0000\a\x1b]4;110;rgb:8787/afaf/d7d7\a\x1b]4;255;rgb:eeee/eeee/eeee\a",
		"\x1b]52;c;?\a":                                "\x1b]52;c;\a",
		"\x1bP$qm\x1b\\":                               "\x1bP0$r\x1b\\",
		"\x1bP+q436f;6b75;rm x\r\x1b\\":                "\x1bP1+r436f=323536\x1b\\\x1bP0+r6b75\x1b\\\x1bP0+r\x1b\\",
		"\x1b]2;why;?\a\x1b[21t\x1b[?u[6n":             "",
		"\x1b[65542n\x1b[6\x18n\x1b[6?n":               "",
		"\x1b]11;" + strings.Repeat("?;", 999) + "?\a": "",
	} {
		s := newSession(t, 80, 24)
		var bytewise string
		for i := range len(output) {
			bytewise += s.print(output[i : i+1]).answers()
		}
		if fresh := newSession(t, 80, 24).print(output).answers(); bytewise != want || fresh != want {
			t.Errorf("%q: got %q byte by byte and %q at once, want %q", output, bytewise, fresh, want)
		}
		if again := s.print(want).answers(); again != "" {
			t.Errorf("the echo of %q was answered with %q", want, again)
		}
	}
}

func TestEachQueryIsAnsweredOnceAcrossRestarts(t *testing.T) {
	s := newSession(t, 80, 24)
	for _, step := range []struct {
		output, want string
		through      int64
	}{
		{"ab", "", 0},
		{"\x1b[6nc\x1b[", "\x1b[1;3R", 6},
		{"", "", 6},
		{"6nd", "\x1b[1;4R", 11},
	} {
		if got := s.print(step.output).restart().answers(); got != step.want || s.through != step.through {
			t.Errorf("%+v: got %q through %d", step, got, s.through)
		}
	}
}

func TestAnswerIsFromTheTimeOfTheQuery(t *testing.T) {
	const queries = "\x1b[99;99H\x1b[18t\x1b[6n"
	s := newSession(t, 80, 24).print(queries).resize(40, 10).print(queries).resize(20, 5).print("\x1b[H")
	s.screen()
	if got, want := s.answers(), "\x1b[8;24;80t\x1b[24;80R\x1b[8;10;40t\x1b[10;40R"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyTheCursorNeedsAnEmulator(t *testing.T) {
	s := newSession(t, 80, 24).print("text\x1b[c\x1b[18t\x1b[?1$p\x1b]11;?\a")
	if s.answers() == "" || s.terminal.emulator != nil {
		t.Error("want answers without an emulator")
	}
}

func TestLongReplyComesOverSeveralCalls(t *testing.T) {
	s := newSession(t, 80, 24)
	var want strings.Builder
	for i := range 256 {
		s.print(fmt.Sprintf("\x1b]4;%d;?\a", i))
		fmt.Fprintf(&want, "\x1b]4;%d;%s\a", i, rgb(paletteColour(i)))
	}
	if got := s.allAnswers(); got != want.String() {
		t.Errorf("got %d bytes, want %d", len(got), want.Len())
	}
}

func TestFloodOfQueriesIsDroppedButForItsEnds(t *testing.T) {
	s := newSession(t, 80, 24).print(strings.Repeat("\x1b[6n\x1b[c", 1<<18) + "\x1b[5n")
	got := s.allAnswers()
	if len(got) > 64<<10 || !strings.HasPrefix(got, "\x1b[1;1R") || !strings.HasSuffix(got, "\x1b[0n") {
		t.Errorf("got %d bytes", len(got))
	}
}

func TestCursorQueriesInAFloodOfOutputDrawABoundedAmount(t *testing.T) {
	s := newSession(t, 80, 24)
	for range 8 {
		s.print(strings.Repeat("output\r\n", window/12) + "\x1b[6n")
	}
	want := strings.Repeat("\x1b[24;1R", 3) + "\x1b[24;4R"
	if got := s.print("end\x1b[6n").allAnswers(); got != want {
		t.Errorf("got %q, want the first two and the last two of nine", got)
	}
}

func TestQueryBeforeAFloodIsAnswered(t *testing.T) {
	s := newSession(t, 80, 24).print("abc\x1b[6n" + strings.Repeat("x", 2*window))
	s.screen()
	if got := s.answers(); got != "\x1b[1;4R" {
		t.Errorf("got %q", got)
	}
}
