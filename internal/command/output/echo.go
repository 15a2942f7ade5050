package output

import (
	"bytes"
	"strings"
)

const (
	// An echo is looked for in this many lines of output, and a few more for each line typed.
	echoSearchLines = 1000
	// A redraw goes back at most this many typed lines.
	redrawReach = 64
	// Typed text of this many bytes is too long to turn up in the output by chance.
	distinctive = 12
	// maxPrinted bounds echoFilter.printed.
	maxPrinted = 1 << 20
)

// echoFilter takes the echo of typed text out of the output that follows it.
//
// Each typed line is expected once, in order, and a second time only where a
// line editor plainly draws it. Editors indent and wrap, so all comparisons
// are of squeezed text, which has no blanks.
type echoFilter struct {
	typed   [][]byte // the typed lines, squeezed
	entered bool     // the last typed line ended with Enter
	next    int      // the index of the typed line whose echo is expected
	shown   int      // how many bytes of that line earlier rows have shown

	printed []byte // all that was written on the current line, squeezed
	lines   int    // of output so far
}

func newEchoFilter(typed string) *echoFilter {
	typed = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x7f", "\b\x1b[K").Replace(typed)
	f := &echoFilter{entered: strings.HasSuffix(typed, "\n")}
	var cleaner scanner
	for line := range bytes.Lines([]byte(typed)) {
		f.typed = append(f.typed, squeeze(nil, cleaner.appendClean(nil, line)))
	}
	return f
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' || c == '\n' }

func squeeze(squeezed, text []byte) []byte {
	for _, c := range text {
		if !isBlank(c) {
			squeezed = append(squeezed, c)
		}
	}
	return squeezed
}

func (f *echoFilter) notePrinted(text []byte) {
	if len(f.printed) < maxPrinted {
		f.printed = squeeze(f.printed, text)
	}
}

func (f *echoFilter) expired() bool { return f.lines > echoSearchLines+4*len(f.typed) }

// awaitsOpenLine reports that the expected echo is of text without an Enter, which an answer may follow on its line.
func (f *echoFilter) awaitsOpenLine() bool { return f.next == len(f.typed)-1 && !f.entered }

// filter returns what of a finished piece is not echo.
func (f *echoFilter) filter(p piece) []byte {
	defer func() {
		f.printed = f.printed[:0]
		f.lines++
	}()
	if p.fullScreen {
		var text []byte
		text, f.next = f.withoutTyped(p.text)
		f.shown = 0
		return text
	}
	text := squeeze(nil, p.text)
	if i := f.redrawn(p, text); i >= 0 {
		if p.movedUp {
			f.next, f.shown = i+1, 0
		}
		return nil
	} else if f.next == len(f.typed) {
		return p.text
	}
	want := f.typed[f.next][f.shown:]
	if _, end := findWords(p.text, want); f.awaitsOpenLine() && end >= 0 {
		f.next++
		return p.text[end:]
	}
	switch n := f.echoed(p, text, want); {
	case n == len(want):
		f.next, f.shown = f.next+1, 0
	case n > 0:
		f.shown += n
	case f.lines == 0 && len(text) == 0:
		f.next++ // only Enter was echoed, as at a password prompt
	default:
		return p.text
	}
	return nil
}

// echoed returns how much of want a piece shows, or -1 if it is no echo.
func (f *echoFilter) echoed(p piece, text, want []byte) int {
	if len(want) == 0 {
		if len(text) == 0 || p.edited || isPrompt(p.text) {
			return 0
		}
		return -1
	} else if _, end := findWords(p.text, want); end >= 0 || len(want) >= distinctive && bytes.Contains(text, want) {
		return len(want)
	}
	// One row of a wrapped line, perhaps with a mark at its end.
	if start := bytes.Index(text, want[:min(len(want), distinctive)]); start >= 0 && len(want) > distinctive {
		if n := commonPrefix(text[start:], want); start+n >= len(text)-1 {
			return n
		}
	}
	// An editor that wraps with a carriage return leaves a muddle, but it did print each character in turn.
	n := subsequence(f.printed, want)
	isWholeEcho := n == len(want) && (p.edited || f.shown > 0 || n >= distinctive && len(f.printed) < 2*n)
	isLongPart := p.edited && n >= 2*distinctive
	if isWholeEcho || isLongPart {
		return n
	}
	return -1
}

// redrawn returns which typed line a piece shows for a second time, or -1. That
// happens when text is typed before an editor starts, or is pasted into one.
func (f *echoFilter) redrawn(p piece, text []byte) int {
	if !p.movedUp && f.next < len(f.typed) && len(f.typed[f.next]) > 0 && bytes.HasSuffix(text, f.typed[f.next]) {
		return -1
	}
	for i := f.next - 1; i >= max(f.next-redrawReach, 0); i-- {
		prompt, ok := bytes.CutSuffix(text, f.typed[i])
		if ok && len(f.typed[i]) > 0 && (p.movedUp || p.edited && len(prompt) > 0 || isPrompt(prompt)) {
			return i
		}
	}
	return -1
}

// filterUnfinished returns what of an unfinished line cannot turn out to be echo.
func (f *echoFilter) filterUnfinished(p piece) []byte {
	if p.fullScreen {
		text, _ := f.withoutTyped(p.text)
		return text
	}
	text := squeeze(nil, p.text)
	if f.next == len(f.typed) {
		if f.redrawing(p, text) {
			return nil
		}
		return p.text
	}
	want := f.typed[f.next][f.shown:]
	if _, end := findWords(p.text, want); f.awaitsOpenLine() && end >= 0 {
		return p.text[end:]
	}
	// A prompt is where the echo will go, unless whole lines have come and none was echo.
	echoIsOff := f.lines > 0 && f.next == 0 && f.shown == 0
	atPrompt := !echoIsOff && (p.edited || isPrompt(text) && f.lines > 0)
	if atPrompt || f.echoed(p, text, want) >= 0 || partialEnd(text, want) >= 0 {
		return nil
	}
	return p.text
}

// withoutTyped cuts the expected lines out of what a full-screen program drew,
// where echo and answer are not on lines of their own. next is the index of the
// first typed line that was not found.
func (f *echoFilter) withoutTyped(text []byte) (rest []byte, next int) {
	for next = f.next; next < len(f.typed); next++ {
		start, end := findWords(text, f.typed[next])
		if end < 0 {
			break
		}
		rest, text = append(rest, text[:start]...), text[end:]
	}
	return append(rest, text...), next
}

// redrawing reports whether an editor has begun to show a typed line for a second time.
func (f *echoFilter) redrawing(p piece, text []byte) bool {
	for _, typed := range f.typed[max(f.next-redrawReach, 0):] {
		start := partialEnd(text, typed)
		if start > 0 && (isPrompt(text[:start]) || p.edited && len(text)-start >= min(len(typed), 3)) {
			return true
		}
	}
	return false
}

// isPrompt reports whether text is the prompt of a common line editor that gives
// no other sign of being one.
func isPrompt(text []byte) bool {
	text = bytes.TrimSpace(text)
	switch string(text) {
	case ">>>", "...", "(Pdb)":
		return true
	}
	return hasSuffix(text, "$") || hasSuffix(text, "#")
}

// findWords returns the first place where text has the squeezed words, whole. Otherwise -1.
func findWords(text, words []byte) (from, to int) {
	if len(words) == 0 {
		return 0, 0
	}
	for start := range text {
		if text[start] != words[0] || start > 0 && isWordByte(text[start-1]) && isWordByte(words[0]) {
			continue
		}
		end, n := start, 0
		for ; end < len(text) && n < len(words) && (text[end] == words[n] || isBlank(text[end])); end++ {
			if text[end] == words[n] {
				n++
			}
		}
		if n == len(words) && (end == len(text) || !isWordByte(text[end]) || !isWordByte(text[end-1])) {
			return start, end
		}
	}
	return -1, -1
}

// partialEnd returns the offset of the longest suffix of text that is a prefix of want, or -1.
func partialEnd(text, want []byte) int {
	for start := max(len(text)-len(want), 0); start < len(text); start++ {
		if bytes.HasPrefix(want, text[start:]) {
			return start
		}
	}
	return -1
}

func commonPrefix(a, b []byte) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// subsequence counts the leading bytes of want that text has in order.
func subsequence(text, want []byte) (n int) {
	for _, c := range text {
		if n < len(want) && c == want[n] {
			n++
		}
	}
	return n
}
