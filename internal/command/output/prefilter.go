package output

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

const maxLiterals = 16

// searcher speeds up a regular expression: it first looks for literals that every
// match must contain, and skips text that has none.
type searcher struct {
	pattern *regexp.Regexp
	// literals holds strings of which each match contains at least one. If it is
	// empty, no text can be skipped.
	literals [][]byte
	// folds says that the literals, and so the text, go through fold.
	folds  bool
	folded []byte
}

func newSearcher(pattern *regexp.Regexp) *searcher {
	s := &searcher{pattern: pattern}
	tree, err := syntax.Parse(pattern.String(), syntax.Perl)
	if err != nil {
		return s
	}
	literals := requiredLiterals(tree)
	s.folds = slices.ContainsFunc(literals, ignoresCase)
	for _, literal := range literals {
		text := []byte(string(literal.Rune))
		if s.folds {
			text, _ = fold(nil, text)
			if len(text) != len(literal.Rune) { // fold handles only ASCII
				return &searcher{pattern: pattern}
			}
		}
		s.literals = append(s.literals, text)
	}
	return s
}

func ignoresCase(re *syntax.Regexp) bool { return re.Flags&syntax.FoldCase != 0 }

func requiredLiterals(re *syntax.Regexp) (literals []*syntax.Regexp) {
	switch re.Op {
	case syntax.OpLiteral:
		return []*syntax.Regexp{re}
	case syntax.OpCapture, syntax.OpPlus:
		return requiredLiterals(re.Sub[0])
	case syntax.OpRepeat:
		if re.Min > 0 {
			return requiredLiterals(re.Sub[0])
		}
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			if other := requiredLiterals(sub); shortest(other) > shortest(literals) {
				literals = other
			}
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			other := requiredLiterals(sub)
			literals = append(literals, other...)
			if len(other) == 0 || len(literals) > maxLiterals {
				return nil
			}
		}
	}
	return literals
}

func shortest(literals []*syntax.Regexp) (n int) {
	for i, literal := range literals {
		if i == 0 || len(literal.Rune) < n {
			n = len(literal.Rune)
		}
	}
	return n
}

// fold appends text with bit 0x20 set in each byte, which makes ASCII letters
// lower case, and reports whether text was ASCII.
func fold(folded, text []byte) (_ []byte, isASCII bool) {
	const each = 0x0101010101010101
	var seen uint64
	for ; len(text) >= 8; text = text[8:] {
		x := binary.LittleEndian.Uint64(text)
		folded = binary.LittleEndian.AppendUint64(folded, x|0x20*each)
		seen |= x
	}
	for _, c := range text {
		folded = append(folded, c|0x20)
		seen |= uint64(c)
	}
	return folded, seen&(utf8.RuneSelf*each) == 0
}

// mayMatch is false only if no part of text matches.
func (s *searcher) mayMatch(text []byte) bool {
	if s.folds {
		var isASCII bool
		s.folded, isASCII = fold(s.folded[:0], text)
		// The Kelvin sign and the long s match k and s when case is ignored, which fold does not know.
		if !isASCII && bytes.ContainsAny(text, "\u212a\u017f") {
			return true
		}
		text = s.folded
	}
	for _, literal := range s.literals {
		if bytes.Contains(text, literal) {
			return true
		}
	}
	return len(s.literals) == 0
}

func (s *searcher) matches(text []byte) bool { return s.mayMatch(text) && s.pattern.Match(text) }

// cutMark stands for the rest of a line that was cut, so that ^ and $ do not match there.
const cutMark = 0
