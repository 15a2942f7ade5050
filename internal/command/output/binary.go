package output

import "unicode/utf8"

// Binary data is told from text by clumps: a control byte next to another, or
// next to a byte that is not UTF-8. Text in an old encoding has no control
// bytes, and text with separators has them one at a time.
const (
	// Binary data starts where this many clumps come close together.
	minClumps = 8
	probeSize = 256
	// It ends at this much text with a line feed in it, or at probeSize without.
	minTextRun = 16
)

// charClass says whether a character may be text, and if not, why.
type charClass uint8

const (
	ordinary charClass = iota
	notUTF8
	strayControl
)

func isStrayControl(c byte) bool {
	const usual = 1<<bel | 1<<'\b' | 1<<'\t' | 1<<'\n' | 1<<'\v' | 1<<'\f' | 1<<'\r' | 1<<esc
	return c < ' ' && uint32(usual)>>c&1 == 0 || c == del
}

// classify returns the class and size of the first character of data.
func classify(data []byte) (class charClass, size int) {
	if isStrayControl(data[0]) {
		return strayControl, 1
	} else if r, size := utf8.DecodeRune(data); r != utf8.RuneError || size > 1 {
		return ordinary, size
	}
	return notUTF8, 1
}

// atBinary reports whether binary data starts here.
func (s *scanner) atBinary() bool {
	data := s.peek(probeSize)
	data = data[:min(len(data), probeSize)]
	last := ordinary
	clumps := 0
	run := 0 // bytes of ordinary text in a row
	for i := 0; i < len(data) && run < minTextRun && clumps < minClumps; {
		class, size := classify(data[i:])
		if last != ordinary && class != ordinary && (last == strayControl || class == strayControl) {
			clumps++
		} else if clumps == 0 && (i > 0 || class == ordinary) {
			return false
		}
		run += size
		if class != ordinary {
			run = 0
		}
		last = class
		i += size
	}
	return clumps == minClumps
}

// skipBinary moves to where text resumes, and returns a marker for what it passed.
func (s *scanner) skipBinary() piece {
	var lines int64
	for done := false; !done; {
		data := s.peek(2 * probeSize)
		n, found := textStart(data)
		done = found || len(data) < 2*probeSize
		lines += countLines(data[:n])
		s.skip(n)
	}
	return s.marker(binaryMarker, lines, count(s.off-s.start, "byte")+" of binary data")
}

// textStart finds the first run of text that is long enough to end binary data.
// Failing that, it returns the start of the run that data ends with.
func textStart(data []byte) (start int, found bool) {
	hasNewline := false
	for i := 0; i < len(data) && utf8.FullRune(data[i:]); {
		if i == start && i+minTextRun <= len(data) && isStrayControl(data[i+minTextRun-1]) {
			i += minTextRun
			start = i
			continue
		}
		class, size := classify(data[i:])
		hasNewline = hasNewline || data[i] == '\n'
		i += size
		if class != ordinary {
			start, hasNewline = i, false
		} else if i-start >= probeSize || i-start >= minTextRun && hasNewline {
			return start, true
		}
	}
	return start, false
}
