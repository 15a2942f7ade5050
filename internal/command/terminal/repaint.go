package terminal

import (
	"fmt"
	"unicode/utf8"

	"github.com/drover/drover/internal/keeper/spool"
)

// Restore undoes the modes that a repaint and its relay can have set, and leaves
// the text and the cursor of the main screen where they are.
const Restore = "\x18" + // ends a sequence that was cut short
	"\x1b[?1049h\x1b[?1049l" + // leaving alone would move the cursor if the main screen shows already
	"\x1b7\x1b[r\x1b8\x1b[!p" + plainModes + "\x1b[?5l\x1b[?2026l\x1b[0 q"

// plainModes sets the modes that do not move the cursor to their power-on state.
const plainModes = "\x1b[?1;1000;1002;1003;1004;1006;2004l\x1b[?7;25h\x1b[4;20l\x1b>\x1b(B\x1b)B\x0f\x1b[0m"

// Repaint returns what brings a terminal of the last size, in any state, to the screen,
// cursor and modes at the end of the log, and the Relay that goes on from there.
func (t *Terminal) Repaint(log *spool.Log, sizes []Size) ([]byte, *Relay, error) {
	if err := checkSizes(sizes); err != nil {
		return nil, nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	e, _, err := t.render(log, sizesUpTo(sizes, log.Size()), log.Size())
	if err != nil {
		return nil, nil, err
	}
	p := painter{out: []byte("\x18\x1b[?1049l\x1b[?6l\x1b[r" + plainModes), cols: e.cols}
	p.tabs(e.tabs[:e.cols])
	if e.main != nil {
		p.grid(e.main)
		p.cursor(e.mainCursor, 0)
		p.printf("\x1b[?1049h")
	}
	p.grid(e.lines)
	p.cursor(e.saved, 0)
	p.printf("\x1b7")
	top := 0
	if e.top > 0 || e.bottom < len(e.lines)-1 {
		p.printf("\x1b[%d;%dr", e.top+1, e.bottom+1)
	}
	if e.modes.has(modeOrigin) {
		top = e.top
		p.printf("\x1b[?6h")
	}
	if e.col == e.cols {
		p.pendingWrap(e.lines[e.row], e.row-top)
		p.pen(e.cursor)
	} else {
		p.cursor(e.cursor, top)
	}
	p.modes(e.modes)

	relay := &Relay{scanner: e.scanner, out: p.out}
	relay.text(e.unfinished)
	return relay.take(), relay, nil
}

// painter writes what draws a screen.
type painter struct {
	out   []byte
	cols  int
	style style
}

func (p *painter) printf(format string, args ...any) { p.out = fmt.Appendf(p.out, format, args...) }

func (p *painter) setStyle(to style) {
	if to != p.style {
		p.out = to.appendTo(p.out)
		p.style = to
	}
}

// tabs sets the tab stops. It leaves the usual ones alone, since after clearing
// them only a reset would bring them back.
func (p *painter) tabs(stops []bool) {
	usual := true
	for col, stop := range stops {
		usual = usual && stop == (col > 0 && col%8 == 0)
	}
	if usual {
		return
	}
	p.printf("\x1b[3g")
	for col, stop := range stops {
		if stop {
			p.printf("\x1b[%dG\x1bH", col+1)
		}
	}
}

// grid draws a screen. It erases row by row, since many terminals save a cleared
// screen to their scrollback.
func (p *painter) grid(g grid) {
	p.pen(cursor{})
	for row, l := range g {
		p.setStyle(style{})
		p.printf("\x1b[%dH\x1b[K", row+1)
		p.cells(l[:min(len(l), p.cols)])
	}
}

func (p *painter) cells(cells []cell) {
	for _, c := range cells {
		p.setStyle(c.style)
		switch c.char {
		case rightHalf:
		case restOfLine:
			p.printf("\x1b[K")
		default:
			p.out = append(utf8.AppendRune(p.out, max(c.char, ' ')), c.marks...)
		}
	}
}

// pendingWrap draws a row's last character again, which is the only way to put the cursor past it.
func (p *painter) pendingWrap(l line, row int) {
	col, last := p.cols-1, cell{}
	if col < len(l) && l[col].char == rightHalf {
		col--
	}
	if col < len(l) && l[col].char != restOfLine {
		last = l[col]
	} else if l.hasRest() {
		last.style = l[len(l)-1].style
	}
	p.cursor(cursor{row: row, col: col}, 0)
	p.cells([]cell{last})
}

func (p *painter) cursor(c cursor, top int) {
	p.printf("\x1b[%d;%dH", max(c.row-top, 0)+1, c.col+1)
	p.pen(c)
}

func (p *painter) pen(c cursor) {
	p.setStyle(c.style)
	for i, graphics := range c.graphics {
		set := 'B'
		if graphics {
			set = '0'
		}
		p.printf("\x1b%c%c", '('+i, set)
	}
	p.out = append(p.out, shiftIn-byte(c.charset))
}

func (p *painter) modes(on modeSet) {
	for _, m := range []struct {
		mode     modeSet
		sequence string
	}{
		{modeAppCursor, "[?1h"}, {modeAppKeypad, "="}, {modeBracketedPaste, "[?2004h"}, {modeNoWrap, "[?7l"},
		{modeHiddenCursor, "[?25l"}, {modeInsert, "[4h"}, {modeNewline, "[20h"}, {modeFocus, "[?1004h"},
		{modeMouseClicks, "[?1000h"}, {modeMouseDrags, "[?1002h"}, {modeMouseMoves, "[?1003h"},
		{modeMouseSGR, "[?1006h"},
	} {
		if on.has(m.mode) {
			p.printf("\x1b%s", m.sequence)
		}
	}
}
