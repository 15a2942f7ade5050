package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/testing/testenv"
)

func TestScreenHasCursorAndWideCharacters(t *testing.T) {
	b := newBox(t)
	m := b.mcp()
	id := m.exec(`printf 'gone\033[2J\033[H日本語🙂日本\033[4;2Hx日'; read`, onPty, obj{"cols": 9, "rows": 5}, unhurried).ID
	r := m.process("screen", id)
	equal(t, "the rows", strings.Join(r.Screen, "|"), "日本語🙂|日本|| x日|")
	equal(t, "the cursor", *r.Cursor, drover.Cursor{Row: 3, Col: 4})
	equal(t, "altScreen", *r.AltScreen, false)
	contains(t, r.Text, "日本語🙂\n日本\n\n x日\n", "row 3, column 4")
	contains(t, m.process("poll", id).Output, "日本語")

	equal(t, "drover screen", b.cli("screen", id), ran{stdout: "日本語🙂\n日本\n\n x日\n"})
	var printed drover.Result
	must(t, json.Unmarshal([]byte(b.cli("screen", "--json", id).stdout), &printed))
	equal(t, "the printed cursor", *printed.Cursor, *r.Cursor)

	m.process("kill", id)
	equal(t, "the last screen", topRows(m.process("screen", id), 2), "日本語🙂|日本")

	piped := m.start("sleep 600")
	refusedNaming(t, m.process("screen", piped), "pty:true")
	refusedNaming(t, m.process("resize", piped, obj{"cols": 80}), "pty:true")
	contains(t, b.cli("screen", piped).stderr, "pty:true")
}

func TestAnswersShowTheScreenOnlyWhileItIsTheAlternate(t *testing.T) {
	testenv.Need(t, "less")
	m := newBox(t).mcp()
	id := endedBy(t, drover.WaitedInput, m.exec("echo before; seq 100 | less; echo after; read", onPty, obj{"rows": 4}, unhurried)).ID
	equal(t, "a poll", m.process("poll", id).Output, "1\n2\n3\n:")
	r := m.process("send-keys", id, obj{"keys": "Down Down"}, patiently)
	equal(t, "the answer", r.Output, "3\n4\n5\n:")
	equal(t, "altScreen", *r.AltScreen, true)
	equal(t, "a poll with nothing new", m.process("poll", id).Output, r.Output)

	r = m.process("send-keys", id, obj{"keys": "q"}, patiently)
	equal(t, "the output", strings.TrimSpace(r.Output), "after")
	equal(t, "the rows of that answer", len(r.Screen), 0)
	equal(t, "the main screen", topRows(m.process("screen", id), 3), "before|after|")
}

func TestAPolledScreenKeepsToTheOutputCap(t *testing.T) {
	m := newBox(t).mcp()
	id := m.exec(`printf '\033[?1049h%0100000d' 0; read`, onPty, obj{"cols": 500, "rows": 300}, unhurried).ID
	r := m.process("poll", id)
	equal(t, "truncated", r.Truncated, true)
	if len(r.Text) > 31_000 {
		t.Errorf("the answer has %d bytes", len(r.Text))
	}
	equal(t, "the zeros of the whole screen", strings.Count(m.process("screen", id).Text, strings.Repeat("0", 500)), 200)
}

func TestScreenAndSizeSurviveTheDaemon(t *testing.T) {
	testenv.Need(t, "vim")
	b := newBox(t)
	b.write("notes.txt", strings.Repeat("x", 50)+"\nbeta\n")
	m := b.mcp()
	id := endedBy(t, drover.WaitedInput, m.exec("vim -n notes.txt", onPty, unhurried)).ID
	contains(t, m.process("resize", id, obj{"cols": 40, "rows": 8}).Text, "40 columns by 8 rows")
	endedBy(t, drover.WaitedInput, m.process("wait", id, patiently))
	before := m.process("send-keys", id, obj{"keys": "Down"}, patiently)
	equal(t, "the resized screen", topRows(before, 4), strings.Repeat("x", 40)+"|"+strings.Repeat("x", 10)+"|beta|~")

	b.crash()

	after := m.process("screen", id)
	equal(t, "the rows", len(after.Screen), 8)
	equal(t, "the screen", topRows(after, 8), topRows(before, 8))
	equal(t, "the cursor", *after.Cursor, drover.Cursor{Row: 2})
	equal(t, "altScreen", *after.AltScreen, true)
}

func TestResizeTellsTheProgram(t *testing.T) {
	m := newBox(t).mcp()
	id := m.start(onEachSignal("WINCH", "stty size"), onPty, obj{"cols": 90, "rows": 20})
	m.expect(id, "^20 90$")
	m.process("resize", id, obj{"cols": 100})
	m.expect(id, "^20 100$")
	m.process("resize", id, obj{"rows": "40"})
	m.expect(id, "^40 100$")
}

func TestAScreenFromTheEndOfALongLogKnowsEarlierModes(t *testing.T) {
	m := newBox(t).mcp()
	id := m.exec(`printf '\033[?1049h'; yes $(printf %070d 0) | head -n 50000; printf '\033[2J\033[Hend'; read`, onPty, unhurried).ID
	r := m.process("screen", id)
	equal(t, "the screen", topRows(r, 2), "end|")
	equal(t, "altScreen", *r.AltScreen, true)
	equal(t, "partial", r.Partial, true)
}

func TestEachQueryIsAnsweredOnceAcrossACrash(t *testing.T) {
	b := newBox(t)
	m := b.mcp()
	barrier, lift := b.barrier("ask")
	id := m.start(`stty raw -echo; ask() { printf "$1"; IFS= read -rd "$2" answer; printf %s "$answer$2" >>answers; }
		ask 'abc\033[6n' R; ask '\033[c' c; ask '\033]11;?\a' $'\a'; `+barrier+`
		printf '\033[5;7H\033[6n'; echo >asked; ask '' R; ask '\033[18t' t; echo done; ask '' .`, onPty)
	early := "\x1b[1;4R\x1b[?62;22c\x1b]11;rgb:0000/0000/0000\a"
	eventually(t, "answers, with nobody reading", func() bool { return b.read("answers") == early })

	b.crash()
	lift()
	eventually(t, "a query, with no daemon", func() bool { return b.read("asked") != "" })
	m.expect(id, "done")
	b.crash()

	m.process("screen", id)
	endedBy(t, drover.WaitedExit, m.process("write", id, obj{"data": "."}, patiently))
	equal(t, "all that it read", b.read("answers"), early+"\x1b[5;7R\x1b[8;30;120t.")
}

func TestAFloodHarmsNobody(t *testing.T) {
	for name, flood := range map[string]string{
		"queries":  `yes $'\033[6n\033[c\033]11;?\a' | tr -d '\n' | head -c 1000000`,
		"huge":     `yes $'x\033[999999999b\033[9999999L\033[?1049h\033[99999999;99999999H\033[9999999S\033[?1049l' | head -c 300000`,
		"nonsense": `seq 300000 | gzip -1; printf '\033]0;never closed'; head -c 300000 /dev/zero`,
	} {
		t.Run(name, func(t *testing.T) {
			m := newBox(t).mcp()
			id := m.start(flood+`; printf '\030\033c\nover\n'; exec sleep 600`, onPty)
			other := m.exec(`stty -echo; printf 'ab\033[6n'; read -d R at; echo " at ${at#*[}"`, onPty, unhurried)
			equal(t, "another terminal", other.Aggregated, "ab at 1;3\n")

			if r := m.expect(id, "^over"); len([]rune(r.Text)) > 31_000 {
				t.Errorf("the answer has %d characters", len([]rune(r.Text)))
			}
			equal(t, "the rows", len(m.process("screen", id).Screen), 30)
			end := endedBy(t, drover.WaitedExit, m.process("send-keys", id, obj{"keys": "C-c"}, patiently))
			equal(t, "the signal", end.ExitSignal, "SIGINT")
		})
	}
}
