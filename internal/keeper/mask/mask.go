// Package mask says what a secret is, and replaces known secrets, by their exact
// values, before output is stored. Every keeper links it, so it imports little.
package mask

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"slices"
	"strings"
)

// Secret is a value to mask, and the name that takes its place.
type Secret struct {
	Name  string `json:"name"`
	Value []byte `json:"value,omitempty"`
	// Before and After must surround a value that is too short to be recognised alone. They are not masked.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// Within returns the secrets that some texts spell out. Whoever stores those texts
// for later work can store these with them, and gives nothing more away.
func Within(secrets []Secret, texts ...string) []Secret {
	if !slices.ContainsFunc(texts, NewSet(secrets).Finds) {
		return nil
	}
	var found []Secret
	for _, secret := range secrets {
		isListed := slices.ContainsFunc(found, func(other Secret) bool {
			return bytes.Equal(other.Value, secret.Value) && other.Before == secret.Before
		})
		if !isListed && slices.ContainsFunc(texts, NewSet([]Secret{secret}).Finds) {
			found = append(found, secret)
		}
	}
	return found
}

// gram is the number of bytes by which a secret is first recognised.
const gram = 4

// shortestPattern has room for two grams.
const shortestPattern = 2 * gram

// Set finds some secrets. A nil Set finds none. It is safe for concurrent use.
//
// Wherever a secret starts, its first bytes cover one of the places, a stride
// apart, at which a gram is sampled. So most of a text is never looked at.
type Set struct {
	secrets  []Secret
	patterns []pattern
	longest  int
	stride   int
	checkAt  int             // the offset of each place's check
	known    [1 << 10]uint64 // a bit for the hash of each gram in places
	places   map[uint32][]place
}

// pattern is one spelling of a secret, within the surroundings that it needs.
type pattern struct {
	name          string
	text          []byte
	before, after int // the lengths of the surroundings
}

// place says where in a pattern a gram is.
type place struct {
	pattern, offset int
	// check is a later gram of the pattern, which tells apart those that begin alike.
	check uint32
}

// NewSet returns a set of the secrets that are long enough, or nil if none is.
func NewSet(secrets []Secret) *Set {
	const longestStride, latestCheck = 32, 8
	patterns := patternsOf(secrets)
	if len(patterns) == 0 {
		return nil
	}
	s := &Set{secrets: secrets, patterns: patterns, stride: longestStride, places: map[uint32][]place{}}
	for _, p := range patterns {
		s.longest = max(s.longest, len(p.text))
		s.stride = min(s.stride, len(p.text)-gram+1)
	}
	s.checkAt = min(latestCheck, s.stride-1)
	for i, p := range patterns {
		for offset := range s.stride {
			word := gramAt(p.text, offset)
			s.known[hash(word)/64] |= 1 << (hash(word) % 64)
			s.places[word] = append(s.places[word], place{i, offset, gramAt(p.text, s.checkAt)})
		}
	}
	return s
}

func patternsOf(secrets []Secret) []pattern {
	var patterns []pattern
	seen := map[string]bool{}
	for _, secret := range secrets {
		for _, value := range spellings(string(secret.Value)) {
			text := secret.Before + value + secret.After
			if value == "" || len(text) < shortestPattern || seen[text] {
				continue
			}
			seen[text] = true
			name := strings.Map(plain, secret.Name)
			patterns = append(patterns, pattern{name, []byte(text), len(secret.Before), len(secret.After)})
		}
	}
	return patterns
}

// With returns a set that finds more secrets as well.
func (s *Set) With(more []Secret) *Set {
	if len(more) == 0 {
		return s
	}
	if s == nil {
		return NewSet(more)
	}
	return NewSet(slices.Concat(s.secrets, more))
}

// plain keeps a marker from breaking the JSON, or steering the terminal, that it ends up in.
func plain(r rune) rune {
	if r <= ' ' || r > '~' || r == '"' || r == '\\' {
		return '_'
	}
	return r
}

func hash(word uint32) uint16 { return uint16(word * 2654435761 >> 16) }

// span is a stretch of a text that one secret, or several that overlap, cover.
type span struct {
	start, end int
	name       string
}

// find appends the secrets in a text to spans, in no order.
func (s *Set) find(spans []span, text []byte) []span {
	for at := s.skip(text, 0); at+gram <= len(text); at = s.skip(text, at+s.stride) {
		for _, place := range s.places[gramAt(text, at)] {
			start := at - place.offset
			if start < 0 || start+s.checkAt+gram > len(text) || gramAt(text, start+s.checkAt) != place.check {
				continue
			}
			if p := &s.patterns[place.pattern]; bytes.HasPrefix(text[start:], p.text) {
				spans = append(spans, span{start + p.before, start + len(p.text) - p.after, p.name})
			}
		}
	}
	return spans
}

// skip returns the next place to sample whose gram may be known, or one past the last.
// Nearly all the time goes here, in a loop that is small enough to stay in registers.
//
//go:noinline
func (s *Set) skip(text []byte, at int) int {
	for last, stride := len(text)-gram, s.stride; at <= last; at += stride {
		if h := hash(gramAt(text, at)); s.known[h/64]&(1<<(h%64)) != 0 {
			break
		}
	}
	return at
}

func gramAt(text []byte, at int) uint32 { return binary.LittleEndian.Uint32(text[at : at+gram]) }

// merge sorts spans, and joins those that overlap.
func merge(spans []span) []span {
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	merged := spans[:0]
	for _, next := range spans {
		if last := len(merged) - 1; last >= 0 && next.start < merged[last].end {
			merged[last].end = max(merged[last].end, next.end)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

// unfinished returns the length of the longest end of a text that is the beginning of a secret.
func (s *Set) unfinished(text []byte) (length int) {
	for _, p := range s.patterns {
		for end := text[max(0, len(text)-len(p.text)+1):]; len(end) > max(length, p.before); end = end[1:] {
			skip := bytes.IndexByte(end, p.text[0])
			if skip < 0 {
				break
			}
			end = end[skip:]
			if len(end) > p.before && bytes.HasPrefix(p.text, end) {
				length = max(length, len(end))
			}
		}
	}
	return length
}

// Finds reports whether a text has a secret.
func (s *Set) Finds(text string) bool { return s.Text(text) != text }

// Text masks a whole text.
func (s *Set) Text(text string) string {
	if s == nil {
		return text
	}
	stream := s.NewStream(len(text) + 1)
	return string(stream.Write([]byte(text)))
}

// JSON masks a JSON text. It returns nil for one that would no longer be JSON, as when a secret is a number.
func (s *Set) JSON(text []byte) []byte {
	if s == nil {
		return text
	}
	if masked := s.NewStream(len(text) + 1).Write(text); bytes.Equal(masked, text) || json.Valid(masked) {
		return masked
	}
	return nil
}

// Cut masks a text that may have been cut in the middle of a secret, and drops what could be the start of one.
func (s *Set) Cut(text string) string {
	if s == nil {
		return text
	}
	return string(s.NewStream(gram).Write([]byte(text)))
}
