package terminal

import (
	"slices"
	"strings"
)

const (
	// rightHalf is the char of the cell after a wide character.
	rightHalf rune = -1
	// maxMarks bounds the bytes of zero-width characters in one cell.
	maxMarks = 32
)

// cell is one column of a line. Zero is a blank.
type cell struct {
	char  rune
	marks string
}

// line holds a row's cells up to the last one written, so an empty screen is
// cheap to keep and to clear. Its methods never leave half a wide character.
type line []cell

// cut blanks a wide character that straddles the left edge of col.
func (l line) cut(col int) {
	if col < len(l) && l[col].char == rightHalf {
		l[col-1], l[col] = cell{}, cell{}
	}
}

// span returns the cells from col up to end, for the caller to overwrite.
func (l *line) span(col, end int) []cell {
	l.cut(col)
	l.cut(end)
	if short := end - len(*l); short > 0 {
		*l = append(*l, make(line, short)...)
	}
	return (*l)[col:end]
}

func (l *line) truncate(col int) {
	l.cut(col)
	*l = (*l)[:min(col, len(*l))]
}

func (l *line) erase(col, end int) {
	if end >= len(*l) {
		l.truncate(col)
	} else {
		clear(l.span(col, end))
	}
}

// insert opens n blanks at col; what passes the last of cols is lost.
func (l *line) insert(col, n, cols int) {
	l.truncate(max(col, cols-n))
	if old := len(*l); col < old {
		l.cut(col)
		l.span(old, old+n)
		copy((*l)[col+n:], (*l)[col:old])
		clear((*l)[col : col+n])
	}
}

func (l *line) remove(col, n int) {
	l.erase(col, col+n)
	if col < len(*l) {
		*l = slices.Delete(*l, col, col+n)
	}
}

// mark adds a zero-width character to the character that covers col.
func (l *line) mark(col int, char rune) {
	if col >= len(*l) {
		l.span(col, col+1)
	} else if (*l)[col].char == rightHalf {
		col--
	}
	if c := &(*l)[col]; len(c.marks) < maxMarks {
		c.marks += string(char)
	}
}

func (l line) text() string {
	var b strings.Builder
	for _, c := range l {
		if c.char != rightHalf {
			b.WriteRune(max(c.char, ' '))
			b.WriteString(c.marks)
		}
	}
	return strings.TrimRight(b.String(), " ")
}

// grid is a screen's lines, or a run of them.
type grid []line

func (g grid) erase() {
	for i := range g {
		g[i] = g[i][:0]
	}
}

func (g grid) scrollUp(n int) {
	n = min(n, len(g))
	g[:n].erase()
	g.rotate(n)
}

func (g grid) scrollDown(n int) {
	kept := max(len(g)-n, 0)
	g[kept:].erase()
	g.rotate(kept)
}

// rotate moves the first n lines to the end, so that scrolling reuses their memory.
func (g grid) rotate(n int) {
	if n == 1 {
		first := g[0]
		g[copy(g, g[1:])] = first
		return
	}
	slices.Reverse(g[:n])
	slices.Reverse(g[n:])
	slices.Reverse(g)
}

// resized crops or pads as xterm does, without rewrapping. Lines leave at the
// top only as far as needed to keep row; dropped says how many did.
func (g grid) resized(cols, rows, row int) (resized grid, dropped int) {
	dropped = max(row+1-rows, 0)
	resized = make(grid, rows)
	copy(resized, g[dropped:])
	for i := range resized {
		resized[i].truncate(cols)
	}
	return resized, dropped
}
