package output

import (
	"fmt"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/drover/drover/internal/keeper/spool"
)

const (
	roomy    = 1 << 24 // a budget that cuts nothing
	smallCap = 64 << 10
	usualCap = 256 << 20
)

// failer is what testing and rapid have in common.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// inMemory is a log that the disk has none of, for tests that make thousands.
func inMemory(raw string) *spool.Log {
	return spool.Open("", spool.Extent{Size: int64(len(raw)), Lines: int64(strings.Count(raw, "\n")), Unsaved: []byte(raw)})
}

// store writes chunks to files, keeping at most limit bytes.
func store(t testing.TB, limit int64, chunks ...string) (string, spool.Extent) {
	dir := t.TempDir()
	w := spool.NewWriter(dir, limit)
	for _, chunk := range chunks {
		w.Append([]byte(chunk))
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return dir, w.Extent()
}

func onDisk(t testing.TB, limit int64, chunks ...string) *spool.Log {
	log := spool.Open(store(t, limit, chunks...))
	t.Cleanup(func() { log.Close() })
	return log
}

// numbered returns the lines first to last, each formatted with its number.
func numbered(format string, first, last int) string {
	var text strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintf(&text, format+"\n", n)
	}
	return text.String()
}

// checkText holds any text to the promises of the package.
func checkText(t failer, text string, budget int, err error) {
	t.Helper()
	switch {
	case err != nil:
		t.Fatalf("%v", err)
	case !utf8.ValidString(text):
		t.Fatalf("not UTF-8: %q", text)
	case strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }):
		t.Fatalf("has a control character: %q", text)
	case utf8.RuneCountInString(text) > budget:
		t.Fatalf("%d characters are past the budget of %d: %q", utf8.RuneCountInString(text), budget, text)
	}
}

func since(t failer, log *spool.Log, from int64, budget int, live bool) Excerpt {
	t.Helper()
	e, err := Since(log, from, budget, live)
	checkText(t, e.Text, budget, err)
	return e
}

func clean(t failer, raw string) string {
	t.Helper()
	return since(t, inMemory(raw), 0, roomy, false).Text
}

func readPage(t failer, log *spool.Log, r PageRequest) Page {
	t.Helper()
	page, err := ReadPage(log, r)
	checkText(t, page.Text, r.Budget, err)
	return page
}

func mustContain(t failer, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}
