package mask

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"sort"
)

const (
	esc = 0x1b
	del = 0x7f
)

// visible is raw output as a reader sees it: without escape sequences and control
// characters. grep's colour splits a token in the raw bytes, and here it is whole again.
type visible struct {
	// differs is false if the raw output hides nothing. The other fields are then empty.
	differs bool
	text    []byte
	runs    []run
}

// run is where a stretch without hidden bytes starts, in the visible text and in the raw one.
type run struct{ visible, raw int }

// read works out what shows of some output. It reuses the memory of the last.
func (v *visible) read(raw []byte) {
	v.text, v.runs = v.text[:0], v.runs[:0]
	length := shownPrefix(raw)
	v.differs = length < len(raw)
	if !v.differs {
		return
	}
	for at := 0; at < len(raw); length = shownPrefix(raw[at:]) {
		if length > 0 {
			v.runs = append(v.runs, run{len(v.text), at})
			v.text = append(v.text, raw[at:at+length]...)
			at += length
		}
		at = v.skipHidden(raw, at)
	}
}

// skipHidden returns the offset of the next byte that shows.
func (v *visible) skipHidden(raw []byte, at int) int {
	for at < len(raw) && isHidden(raw[at]) {
		switch {
		case raw[at] == esc:
			at += sequenceLength(raw[at:])
			continue
		case raw[at] == '\b':
			v.dropLast()
		case raw[at] == '\r' && at > 0 && raw[at-1] == ' ' && at+1 < len(raw) && raw[at+1] != '\n':
			v.dropLast() // readline wraps a long line with a space and a carriage return
		case raw[at] == 0:
			for at+9 <= len(raw) && binary.LittleEndian.Uint64(raw[at+1:]) == 0 {
				at += 8
			}
		}
		at++
	}
	return at
}

func (v *visible) dropLast() {
	if len(v.text) == 0 {
		return
	}
	v.text = v.text[:len(v.text)-1]
	if last := len(v.runs) - 1; v.runs[last].visible == len(v.text) {
		v.runs = v.runs[:last]
	}
}

// rawOffset returns where a byte of the visible text is in the raw one.
func (v *visible) rawOffset(at int) int {
	r := v.runs[sort.Search(len(v.runs), func(i int) bool { return v.runs[i].visible > at })-1]
	return r.raw + at - r.visible
}

func isHidden(c byte) bool { return c < ' ' && c != '\n' && c != '\t' || c == del }

// shownPrefix counts the leading bytes that are not hidden. It sees all output, so it takes 32 bytes at a time.
func shownPrefix(raw []byte) int {
	rest := raw
	for ; len(rest) >= 32; rest = rest[32:] {
		block := (*[32]byte)(rest)
		if (hiddenIn(block[:8])|hiddenIn(block[8:16])|hiddenIn(block[16:24])|hiddenIn(block[24:]))&topBits != 0 {
			break
		}
	}
	for ; len(rest) >= 8; rest = rest[8:] {
		if hidden := hiddenIn(rest) & topBits; hidden != 0 {
			return len(raw) - len(rest) + bits.TrailingZeros64(hidden)/8
		}
	}
	for len(rest) > 0 && !isHidden(rest[0]) {
		rest = rest[1:]
	}
	return len(raw) - len(rest)
}

const eachByte, topBits = 0x0101010101010101, 0x8080808080808080

// hiddenIn is isHidden for the first 8 bytes of a text. Each byte's answer is in its top bit.
func hiddenIn(text []byte) uint64 {
	word := binary.LittleEndian.Uint64(text)
	// Adding one turns DEL into 0, the other controls into 1 to 32, and tab and line feed into 10 and 11.
	shifted := (word&^topBits + eachByte) &^ topBits
	noControl := (shifted + (0x80-33)*eachByte) | word
	noTabOrLineFeed := ((shifted | eachByte) ^ 11*eachByte) + 0x7f*eachByte
	return noTabOrLineFeed &^ noControl
}

// sequenceLength measures the escape sequence with which raw begins, as package output does.
func sequenceLength(raw []byte) int {
	length := 1
	if isString(raw) {
		for length < len(raw) && (raw[length] >= ' ' || raw[length] == '\t') {
			length++
		}
		return length
	}
	firstFinal := byte('0')
	if len(raw) > 1 && raw[1] == '[' {
		length, firstFinal = 2, '@'
	}
	for length < len(raw) && ' ' <= raw[length] && raw[length] < firstFinal {
		length++
	}
	if length < len(raw) && firstFinal <= raw[length] && raw[length] < del {
		length++
	}
	return length
}

// isString reports whether an escape sequence holds text, as a title or a link does.
func isString(sequence []byte) bool {
	if len(sequence) < 2 {
		return false
	}
	kind := sequence[1]
	return kind == ']' || kind == 'P' || kind == 'X' || kind == '^' || kind == '_'
}

// appendSequences appends those parts of a secret's escape sequences that lie from one offset up to
// another. Without them, a colour that ends within the secret would go on for ever.
func appendSequences(out, secret []byte, from, to int) []byte {
	for at := 0; at < to; {
		next := bytes.IndexByte(secret[at:], esc)
		if next < 0 {
			break
		}
		start := at + next
		at = start + sequenceLength(secret[start:])
		if first, last := max(start, from), min(at, to); first < last && !isString(secret[start:]) {
			out = append(out, secret[first:last]...)
		}
	}
	return out
}
