package terminal

// cursor is where and how the next character is drawn.
type cursor struct {
	row int
	// col equals the width after the last column was written: the next character wraps.
	col      int
	graphics [2]bool // whether G0 and G1 are the line-drawing set
	charset  int     // which of the two is in use
	style    style
}

// emulator draws what an xterm would. It keeps no scrollback,
// and no token costs more than a pass over one row or one column.
type emulator struct {
	scanner
	cursor
	sizes []Size // those applied so far

	cols        int
	lines       grid
	main        grid // set aside while lines is the alternate screen, else nil
	spare       grid // the last alternate screen, whose memory the next one takes
	top, bottom int  // the rows that scroll, both included
	tabs        [MaxCols]bool
	saved       cursor // by DECSC
	mainCursor  cursor // as it was when the alternate screen began

	unfinished []byte // the first bytes of a character
	last       rune   // what REP repeats
}

// newEmulator returns a blank screen that goes on from a checkpoint.
func newEmulator(from scanner, size Size) *emulator {
	e := &emulator{scanner: from, cols: size.Cols, lines: make(grid, size.Rows)}
	e.reset()
	e.switchScreen(from.modes.has(modeAltScreen))
	return e
}

func (e *emulator) reset() {
	e.switchScreen(false)
	e.lines.erase(0)
	e.last = 0
	e.cursor = cursor{}
	e.saved = cursor{}
	e.mainCursor = cursor{}
	e.top, e.bottom = 0, len(e.lines)-1
	clear(e.tabs[:])
	for col := 8; col < len(e.tabs); col += 8 {
		e.tabs[col] = true
	}
}

func (e *emulator) resize(size Size) {
	if size.Cols == e.cols && size.Rows == len(e.lines) {
		return
	}
	var dropped int
	e.lines, dropped = e.lines.resized(size.Cols, size.Rows, e.row)
	e.row -= dropped
	e.saved.row = max(e.saved.row-dropped, 0)
	if e.main != nil {
		e.main, dropped = e.main.resized(size.Cols, size.Rows, e.mainCursor.row)
		e.mainCursor.row -= dropped
	}
	e.cols, e.col = size.Cols, min(e.col, size.Cols)
	e.top, e.bottom = 0, size.Rows-1
}

// draw acts on a token. The scanner has already followed its mode switches.
func (e *emulator) draw(kind tokenKind, text []byte) bool {
	if kind == tokenText {
		e.write(text)
		return true
	}
	e.abandonCharacter()
	switch {
	case kind == tokenEsc:
		e.escape(e.seq.command)
	case kind == tokenCSI && e.seq.prefix == 0 && e.seq.inter == 0:
		e.csi(&e.seq)
	case kind == tokenCSI:
		e.privateCSI(&e.seq)
	}
	return true
}

func (e *emulator) control(code byte) {
	switch code {
	case '\b':
		e.moveTo(e.row, e.col-1)
	case '\t':
		e.tab(1, +1)
	case '\n', '\v', '\f':
		e.index()
		if e.modes.has(modeNewline) {
			e.col = 0
		}
	case '\r':
		e.col = 0
	case shiftOut:
		e.charset = 1
	case shiftIn:
		e.charset = 0
	}
}

func (e *emulator) escape(c command) {
	if c.inter == '(' || c.inter == ')' {
		e.graphics[c.inter-'('] = c.final == '0'
	}
	if c.inter != 0 {
		return
	}
	switch c.final {
	case '7': // DECSC
		e.saved = e.cursor
	case '8': // DECRC
		e.restore(e.saved)
	case 'D': // IND
		e.index()
	case 'E': // NEL
		e.index()
		e.col = 0
	case 'H': // HTS
		e.tabs[e.column()] = true
	case 'M': // RI
		if e.row == e.top {
			e.region(e.top).scrollDown(1, e.style.bg)
		} else {
			e.up(1)
		}
	case 'c': // RIS
		e.reset()
	}
}

func (e *emulator) csi(s *sequence) {
	n := s.param(0, 1)
	switch s.final {
	case 'A': // CUU
		e.up(n)
	case 'B', 'e': // CUD, VPR
		e.down(n)
	case 'C', 'a': // CUF, HPR
		e.moveTo(e.row, e.col+n)
	case 'D': // CUB
		e.moveTo(e.row, e.col-n)
	case 'E': // CNL
		e.down(n)
		e.col = 0
	case 'F': // CPL
		e.up(n)
		e.col = 0
	case 'G', '`': // CHA, HPA
		e.moveTo(e.row, n-1)
	case 'H', 'f': // CUP, HVP
		e.address(n-1, s.param(1, 1)-1)
	case 'd': // VPA
		e.address(n-1, e.col)
	case 'I': // CHT
		e.tab(n, +1)
	case 'Z': // CBT
		e.tab(n, -1)
	case 'J': // ED
		e.eraseInScreen(s.param(0, 0))
	case 'K': // EL
		e.eraseInLine(s.param(0, 0))
	case 'X': // ECH
		e.lines[e.row].erase(e.col, min(e.col+n, e.cols), e.style.bg)
	case '@': // ICH
		e.lines[e.row].insert(e.col, n, e.cols)
	case 'P': // DCH
		e.lines[e.row].remove(e.col, min(n, e.cols-e.col))
	case 'L': // IL
		e.region(e.row).scrollDown(n, e.style.bg)
	case 'M': // DL
		e.region(e.row).scrollUp(n, e.style.bg)
	case 'S': // SU
		e.region(e.top).scrollUp(n, e.style.bg)
	case 'T': // SD
		e.region(e.top).scrollDown(n, e.style.bg)
	case 'b': // REP
		e.repeat(n)
	case 'g': // TBC
		e.clearTabs(s.param(0, 0))
	case 'm': // SGR
		e.style.apply(s)
	case 'r': // DECSTBM
		if bottom := min(s.param(1, MaxRows), len(e.lines)); n < bottom {
			e.top, e.bottom = n-1, bottom-1
			e.address(0, 0)
		}
	case 's': // SCOSC
		e.saved = e.cursor
	case 'u': // SCORC
		e.restore(e.saved)
	}
}

func (e *emulator) privateCSI(s *sequence) {
	switch s.command {
	case command{'?', 0, 'h'}, command{'?', 0, 'l'}: // DECSET, DECRST
		for _, number := range s.params[:s.nparams] {
			e.switchMode(number, s.final == 'h')
		}
	case command{'?', 0, 'J'}, command{'?', 0, 'K'}: // DECSED, DECSEL: no cell is protected
		e.csi(s)
	case command{0, '!', 'p'}: // DECSTR
		e.cursor, e.saved = cursor{row: e.row, col: e.col}, cursor{}
		e.top, e.bottom = 0, len(e.lines)-1
	}
}

func (e *emulator) switchMode(number uint16, on bool) {
	switch {
	case number == 6:
		e.address(0, 0)
	case number == 1048 && on:
		e.saved = e.cursor
	case number == 1048:
		e.restore(e.saved)
	case modeOf('?', number) == modeAltScreen:
		if number == 1049 && !on && e.main != nil {
			e.restore(e.mainCursor)
		}
		e.switchScreen(on)
	}
}

func (e *emulator) switchScreen(alternate bool) {
	switch {
	case alternate && e.main == nil:
		e.main, e.mainCursor = e.lines, e.cursor
		if len(e.spare) != len(e.main) {
			e.spare = make(grid, len(e.main))
		}
		e.lines, e.spare = e.spare, nil
		e.lines.erase(0)
	case !alternate && e.main != nil:
		e.spare = e.lines
		e.lines = e.main
		e.main = nil
	}
}

// column is where the cursor shows.
func (e *emulator) column() int { return min(e.col, e.cols-1) }

func (e *emulator) moveTo(row, col int) {
	e.row, e.col = max(min(row, len(e.lines)-1), 0), max(min(col, e.cols-1), 0)
}

func (e *emulator) restore(c cursor) {
	e.cursor = c
	e.moveTo(c.row, c.col)
}

// address moves to a position as the program counts it: in origin mode, from the
// top of the scrolling region.
func (e *emulator) address(row, col int) {
	if e.modes.has(modeOrigin) {
		row = min(e.top+row, e.bottom)
	}
	e.moveTo(row, col)
}

// position is the inverse of address.
func (e *emulator) position() (row, col int) {
	if e.modes.has(modeOrigin) {
		return max(e.row-e.top, 0), e.column()
	}
	return e.row, e.column()
}

func (e *emulator) up(n int) {
	if e.row >= e.top {
		n = min(n, e.row-e.top)
	}
	e.moveTo(e.row-n, e.col)
}

func (e *emulator) down(n int) {
	if e.row <= e.bottom {
		n = min(n, e.bottom-e.row)
	}
	e.moveTo(e.row+n, e.col)
}

// index moves down one row, and scrolls at the bottom of the scrolling region.
func (e *emulator) index() {
	if e.row == e.bottom {
		e.region(e.top).scrollUp(1, e.style.bg)
	}
	e.down(1)
}

// region returns the scrolling rows from row down, or none if row is outside them.
func (e *emulator) region(row int) grid {
	if row < e.top || row > e.bottom {
		return nil
	}
	return e.lines[row : e.bottom+1]
}

// tab passes n tab stops in a direction, or stops at the edge.
func (e *emulator) tab(n, direction int) {
	for col := e.column() + direction; n > 0 && col >= 0 && col < e.cols; col += direction {
		e.col = col
		if e.tabs[col] {
			n--
		}
	}
}

func (e *emulator) clearTabs(which int) {
	switch which {
	case 0:
		e.tabs[e.column()] = false
	case 3:
		clear(e.tabs[:])
	}
}

// The parts that ED and EL erase.
const (
	fromCursor = iota
	toCursor
	whole
)

func (e *emulator) eraseInLine(part int) {
	switch l := &e.lines[e.row]; part {
	case fromCursor:
		l.eraseFrom(e.col, e.style.bg)
	case toCursor:
		l.erase(0, e.column()+1, e.style.bg)
	case whole:
		l.eraseFrom(0, e.style.bg)
	}
}

func (e *emulator) eraseInScreen(part int) {
	e.eraseInLine(part)
	if part == fromCursor || part == whole {
		e.lines[e.row+1:].erase(e.style.bg)
	}
	if part == toCursor || part == whole {
		e.lines[:e.row].erase(e.style.bg)
	}
}
