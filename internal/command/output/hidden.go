package output

import (
	"slices"
	"unicode"

	"github.com/drover/drover/internal/sys/lazyregexp"
)

// This file tells a redraw, such as a progress bar, from overwritten text that a
// reader may need. When in doubt it assumes the latter, which only costs the
// reader a note, and keeps the log.

var (
	// progress finds "45%" or "9/20", but not a date.
	progress = lazyregexp.New(`\d ?%|(^|[^\d/])\d+/\d+($|[^\d/])`)
	// fields finds the separator of a record such as "Oslo,12%".
	fields = lazyregexp.New(`\S[,;\t]\S`)
)

// hides reports whether the line's text leaves out something that a reader may need.
func (l *line) hides() bool { return l.unprintable || l.textLost && !l.redrawn && !l.edited }

func (l *line) carriageReturn() {
	// Data ends its records with CR, while a program that redraws often starts each frame with one.
	l.redrawn = l.redrawn || len(l.cells) == 0
	l.cursor.col = 0
}

// noteOverwrite is called before n characters, which start with first, are written at the cursor.
func (l *line) noteOverwrite(first rune, n int) {
	at := l.at()
	if at >= len(l.cells) || l.textLost || l.redrawn || l.cursor.row != l.row {
		return
	}
	old := l.cells[at:min(at+n, len(l.cells))]
	// Manual pages strike a character twice for bold, and programs rub one out with a blank.
	harmless := len(old) == 1 && (first == old[0] || first == ' ')
	if harmless || !slices.ContainsFunc(old, isAlphanumeric) {
		return
	}
	frame := l.appendText(nil)
	l.textLost = true
	l.redrawn = progress().Match(frame) && !fields().Match(frame)
}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// isDataControl reports whether a control character means nothing to a terminal, and so is likely
// to be data, as the separator 0x01 is.
func isDataControl(r rune) bool {
	const shiftOut, shiftIn = 0x0e, 0x0f // they choose a character set
	return r < ' ' && isStrayControl(byte(r)) && r != shiftOut && r != shiftIn
}
