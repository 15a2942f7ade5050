package terminal

import "bytes"

const (
	bel      = 0x07
	shiftOut = 0x0e
	shiftIn  = 0x0f
	can      = 0x18
	sub      = 0x1a
	esc      = 0x1b
	del      = 0x7f

	maxParams = 32
	maxParam  = 1<<16 - 1
	maxData   = 256 // of a control string; the queries among them are short
)

type tokenKind uint8

const (
	tokenNone tokenKind = iota // part of a sequence, or one to ignore
	tokenText                  // characters and control codes
	tokenEsc
	tokenCSI
	tokenOSC
	tokenDCS
)

// command identifies a sequence by its private prefix, intermediate and final bytes.
type command struct{ prefix, inter, final byte }

// sequence is an escape sequence or a control string.
type sequence struct {
	command // of a control string, final is BEL or ESC: whichever ended it
	nparams int
	ndata   int
	colons  uint32 // bit i says that a colon, not a semicolon, came before params[i]
	params  [maxParams]uint16
	data    [maxData]byte
}

// param returns a parameter, or fallback if it is missing or zero.
func (s *sequence) param(i, fallback int) int {
	if i >= s.nparams || s.params[i] == 0 {
		return fallback
	}
	return int(s.params[i])
}

func (s *sequence) afterColon(i int) bool { return s.colons&(1<<i) != 0 }

type parserState uint8

const (
	inText parserState = iota
	inEsc
	inCSI
	inString
	inStringEsc // after an ESC that may begin the string's terminator
)

// parser splits a UTF-8 terminal's output into tokens, whatever the read
// boundaries. It has a fixed size and no pointers, so a copy is a checkpoint.
// Bytes 0x80 to 0x9F are never controls: they are parts of characters.
type parser struct {
	state parserState
	kind  tokenKind // what the open sequence will be; tokenNone once it is malformed
	seq   sequence
}

// next consumes up to one token from b, which is not empty. The text of a
// tokenText is b[:n]; other tokens are in p.seq.
func (p *parser) next(b []byte) (n int, kind tokenKind) {
	if p.state == inText && b[0] != esc {
		n = bytes.IndexByte(b, esc)
		if n < 0 {
			n = len(b)
		}
		return n, tokenText
	}
	for i, c := range b {
		if p.state == inStringEsc {
			if c == '\\' {
				p.state = inText
				return i + 1, p.kind
			}
			p.begin()
		}
		switch {
		case c == can || c == sub:
			p.state = inText
			return i + 1, tokenNone
		case p.state == inString:
			p.stringByte(c)
		case c == esc:
			p.begin()
		case c < ' ' || c > del:
			// A control code acts at once and the sequence goes on; a character ends it.
			if i > 0 {
				return i, tokenNone
			}
			if c > del {
				p.state = inText
			}
			return 1, tokenText
		case c == del:
		case p.state == inEsc:
			p.escByte(c)
		default:
			p.csiByte(c)
		}
		if p.state == inText {
			return i + 1, p.kind
		}
	}
	return len(b), tokenNone
}

func (p *parser) begin() {
	p.state, p.kind = inEsc, tokenEsc
	p.seq.command = command{}
	p.seq.nparams = 0
	p.seq.ndata = 0
	p.seq.colons = 0
}

func (p *parser) escByte(c byte) {
	switch {
	case c < '0' || p.seq.inter != 0:
		p.endByte(c)
	case c == '[':
		p.state, p.kind = inCSI, tokenCSI
	case c == ']':
		p.state, p.kind = inString, tokenOSC
	case c == 'P':
		p.state, p.kind = inString, tokenDCS
	case c == 'X' || c == '^' || c == '_' || c == 'k': // SOS, PM, APC and screen's title
		p.state, p.kind = inString, tokenNone
	default:
		p.endByte(c)
	}
}

func (p *parser) csiByte(c byte) {
	s := &p.seq
	switch {
	case c < '0' || c >= '@':
		if s.colons != 0 && c != 'm' { // only styles have subparameters
			p.kind = tokenNone
		}
		p.endByte(c)
	case s.inter != 0, c > ';' && (s.prefix != 0 || s.nparams > 0):
		p.kind = tokenNone
	case c > ';':
		s.prefix = c
	default:
		if s.nparams == 0 {
			s.params[0], s.nparams = 0, 1
		}
		switch last := &s.params[s.nparams-1]; {
		case c <= '9':
			*last = uint16(min(int(*last)*10+int(c-'0'), maxParam))
		case s.nparams == maxParams:
			p.kind = tokenNone
		default:
			if c == ':' {
				s.colons |= 1 << s.nparams
			}
			s.params[s.nparams] = 0
			s.nparams++
		}
	}
}

// endByte takes an intermediate or a final byte.
func (p *parser) endByte(c byte) {
	switch {
	case c >= '0':
		p.seq.final, p.state = c, inText
	case p.seq.inter != 0:
		p.kind = tokenNone
	default:
		p.seq.inter = c
	}
}

func (p *parser) stringByte(c byte) {
	s := &p.seq
	switch {
	case c == esc:
		s.final, p.state = c, inStringEsc
	case c == bel && p.kind != tokenDCS:
		s.final, p.state = c, inText
	case s.ndata < maxData:
		s.data[s.ndata] = c
		s.ndata++
	default:
		p.kind = tokenNone
	}
}
