package e2e

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/drover/drover/internal/sys/home"
)

// numbers is what seq prints.
func numbers(first, last int) string {
	var text strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintln(&text, n)
	}
	return text.String()
}

// bytesUnder adds up the sizes of the files in a folder.
func bytesUnder(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil // files come and go meanwhile
	})
	return total
}

func TestLogPages(t *testing.T) {
	m := newBox(t).mcp()
	id := m.start("seq 1000")
	m.finish(id)
	for _, c := range []struct {
		page obj
		want string
	}{
		{obj{}, numbers(801, 1000)},
		{obj{"limit": 3}, numbers(998, 1000)},
		{obj{"offset": 0}, numbers(1, 1000)},
		{obj{"offset": 10, "limit": 2}, numbers(11, 12)},
		{obj{"offset": -5}, numbers(996, 1000)},
		{obj{"offset": -5, "limit": 2}, numbers(996, 997)},
		{obj{"offset": -5000, "limit": 1}, numbers(1, 1)},
		{obj{"offset": 1000}, ""},
		{obj{"offset": 1e30, "limit": 1e30}, ""},
	} {
		r := m.process("log", id, c.page)
		equal(t, fmt.Sprint("the page ", c.page), r.Output, c.want)
		equal(t, "totalLines", r.TotalLines, 1000)
	}
	contains(t, m.process("log", id).Text, "offset")
}

func TestLongOutputIsCutAndCanBePagedWhole(t *testing.T) {
	m := newBox(t).mcp()
	r := m.exec("seq 50000; echo 'main.c:3: error: buried'; seq 50001 100000")
	equal(t, "truncated", r.Truncated, true)
	contains(t, r.Text, "1\n2\n", "error: buried", "50001", "\n100000\n", r.ID)
	if chars := utf8.RuneCountInString(r.Aggregated); chars > 30_000 {
		t.Errorf("the result has %d characters", chars)
	}

	var whole strings.Builder
	for offset := new(int64(0)); offset != nil; {
		page := m.process("log", r.ID, obj{"offset": *offset})
		whole.WriteString(page.Output)
		if offset = page.NextOffset; offset != nil {
			contains(t, page.Text, fmt.Sprint("nextOffset is ", *offset))
		}
	}
	equal(t, "the pages are the output", whole.String() == numbers(1, 50000)+"main.c:3: error: buried\n"+numbers(50001, 100000), true)
}

func TestReadersGetCleanText(t *testing.T) {
	m := newBox(t).mcp()
	for command, want := range map[string]string{
		`printf '\033[31mred\033[0m \033]0;title\007plain\n'`: "red plain\n",
		`printf '  1%%\r 50%%\r100%%\n\tab\bc\n'`:             "100%\n\tac\n",
		`printf '\346\227'; sleep 0.05; printf '\245\n'`:      "日\n",
		`printf 'a\033]unclosed\nb\n'`:                        "a\nb\n",
	} {
		equal(t, command, m.exec(command).Aggregated, want)
	}
	binary := m.exec("head -c 100000 /dev/urandom")
	contains(t, binary.Text, "binary")
	omits(t, binary.Text, "\x00", "\x1b")
}

func TestTheLogCapKeepsTheStartAndTheNewestAndCountsTheGap(t *testing.T) {
	b := newBox(t)
	const limit = 128 << 10
	b.configure(fmt.Sprintf(`{tools: {exec: {maxLogBytes: %d}}}`, limit))
	m := b.mcp()
	id := m.start("seq 300000")
	equal(t, "totalLines", m.finish(id).TotalLines, 300_000)
	equal(t, "the start", m.process("log", id, obj{"offset": 0, "limit": 2}).Output, numbers(1, 2))
	equal(t, "the end, by its true offset", m.process("log", id, obj{"offset": 299_998}).Output, numbers(299_999, 300_000))

	want := numbers(1, 300_000)
	var kept, missing int64
	for chunk, err := range b.operator().Output(t.Context(), id, 0, false) {
		must(t, err)
		equal(t, "a chunk's offset", chunk.Offset, kept+missing)
		equal(t, "a chunk matches the output there", strings.HasPrefix(want[chunk.Offset:], string(chunk.Data)), true)
		kept, missing = kept+int64(len(chunk.Data)), missing+chunk.Missing
	}
	equal(t, "the bytes kept and missing", kept+missing, int64(len(want)))
	if onDisk := bytesUnder(home.Dir(b.home).Job(id)); kept < limit/2 || kept > limit || onDisk > limit+16<<10 {
		t.Errorf("%d bytes are kept, in %d on disk", kept, onDisk)
	}
	contains(t, m.process("log", id, obj{"offset": 150_000, "limit": 1}).Text, fmt.Sprint(missing))
	contains(t, b.cli("logs", id).stderr, fmt.Sprint(missing, " bytes"))
}

func TestTheTotalCapEvictsFinishedLogsOldestFirst(t *testing.T) {
	b := newBox(t)
	b.configure(`{tools: {exec: {maxTotalLogBytes: 350000}}}`)
	m := b.mcp()
	const output = "seq 20000" // 108,894 bytes
	running := m.start(output + "; sleep 600")
	m.expect(running, "20000")
	var finished []string
	for range 3 {
		finished = append(finished, m.finish(m.start(output+"; exit 9")).ID)
	}

	eventually(t, "the oldest finished log to go", func() bool { return bytesUnder(home.Dir(b.home).Job(finished[0])) < 20_000 })
	b.crash()
	evicted := m.process("log", finished[0])
	contains(t, evicted.Text, "maxTotalLogBytes")
	equal(t, "its code", evicted.code(), 9)
	for _, id := range []string{running, finished[1], finished[2]} {
		equal(t, "a log that stays", m.process("log", id, obj{"limit": 1}).Output, "20000\n")
	}
}

func TestNothingOfACallersEnvironmentIsStored(t *testing.T) {
	b := newBox(t)
	b.env = append(b.env, "TOKEN=inherited-secret")
	m := b.mcp()
	m.start("sleep 600", obj{"env": obj{"OTHER": "added-secret"}, "stdin": "typed-secret"})
	r := m.exec(`cd "$DROVER_HOME"; grep -rlsE -D skip -- '[d]-secret' .; grep -rls -D skip 'sleep 600' jobs | wc -l`)
	if strings.Contains(r.Aggregated, "./") || strings.TrimSpace(r.Aggregated) == "0" {
		t.Errorf("the search of the home gave: %s", r.Aggregated)
	}
}
