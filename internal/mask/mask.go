// Package mask replaces known secrets, by their exact values, before output is
// stored. Nothing is masked on a guess. Every keeper links it, so it imports little.
package mask

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"slices"
	"strings"
)

// MinLength is the length of the shortest secret. A shorter value would turn up by chance.
const MinLength = 12

// Secret is a value to mask, and the name that takes its place.
type Secret struct {
	Name  string `json:"name"`
	Value []byte `json:"value"`
}

// FromEnv returns the secrets among NAME=value entries: those named like
// *_KEY, *_TOKEN, *_SECRET or *PASSWORD*.
func FromEnv(env []string) (secrets []Secret) {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if len(value) < MinLength {
			continue
		}
		upper := "_" + strings.ToUpper(name)
		if strings.HasSuffix(upper, "_KEY") || strings.HasSuffix(upper, "_TOKEN") || strings.HasSuffix(upper, "_SECRET") || strings.Contains(upper, "PASSWORD") {
			secrets = append(secrets, Secret{name, []byte(value)})
		}
	}
	return secrets
}

// gram is the number of bytes by which a secret is first recognised.
const gram = 4

// Set finds some secrets. A nil Set finds none. It is safe for concurrent use.
//
// Wherever a secret starts, its first bytes cover one of the places, a stride
// apart, at which a gram is sampled. So most of a text is never looked at.
type Set struct {
	secrets []Secret
	longest int
	stride  int
	known   [1 << 10]uint64 // a bit for the hash of each gram in places
	places  map[uint32][]place
}

// place says where in a secret a gram is.
type place struct {
	secret, offset int
	// check is a later gram of the secret, which tells apart those that begin alike.
	check uint32
}

// NewSet returns a set of the secrets that are long enough, or nil if none is.
func NewSet(secrets []Secret) *Set {
	const longestStride = 32
	s := &Set{stride: longestStride}
	for _, secret := range secrets {
		for _, value := range spellings(secret.Value) {
			if len(value) >= MinLength && !slices.ContainsFunc(s.secrets, func(other Secret) bool { return bytes.Equal(other.Value, value) }) {
				s.secrets = append(s.secrets, Secret{strings.Map(plain, secret.Name), value})
				s.longest, s.stride = max(s.longest, len(value)), min(s.stride, len(value)-gram+1)
			}
		}
	}
	if len(s.secrets) == 0 {
		return nil
	}
	s.places = map[uint32][]place{}
	for i, secret := range s.secrets {
		for offset := range s.stride {
			word := gramAt(secret.Value, offset)
			s.known[hash(word)/64] |= 1 << (hash(word) % 64)
			s.places[word] = append(s.places[word], place{i, offset, gramAt(secret.Value, MinLength-gram)})
		}
	}
	return s
}

// spellings are a value as it is, as a terminal prints its lines, and as it is within a string of JSON.
func spellings(value []byte) [][]byte {
	if !bytes.ContainsAny(value, "\n\"\\") {
		return [][]byte{value}
	}
	escaped := strings.NewReplacer("\n", `\n`, `"`, `\"`, `\`, `\\`).Replace(string(value))
	return [][]byte{value, bytes.ReplaceAll(value, []byte("\n"), []byte("\r\n")), []byte(escaped)}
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

func (s *Set) find(text []byte) (spans []span) {
	for at := s.skip(text, 0); at+gram <= len(text); at = s.skip(text, at+s.stride) {
		first := len(spans)
		for _, p := range s.places[gramAt(text, at)] {
			start := at - p.offset
			if start < 0 || start+MinLength > len(text) || gramAt(text, start+MinLength-gram) != p.check {
				continue
			}
			if secret := s.secrets[p.secret]; bytes.HasPrefix(text[start:], secret.Value) {
				spans = append(spans, span{start, start + len(secret.Value), secret.Name})
			}
		}
		if len(spans) > first {
			spans = merge(spans, first)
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

// merge joins the spans from first on, which start after all earlier ones do, with those that they overlap.
func merge(spans []span, first int) []span {
	added := spans[first:]
	slices.SortFunc(added, func(a, b span) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	spans = spans[:first]
	for _, next := range added {
		if last := len(spans) - 1; last >= 0 && next.start < spans[last].end {
			spans[last].end = max(spans[last].end, next.end)
		} else {
			spans = append(spans, next)
		}
	}
	return spans
}

// unfinished returns the length of the longest end of a text that is the beginning of a secret.
func (s *Set) unfinished(text []byte) (length int) {
	for _, secret := range s.secrets {
		for end := text[max(0, len(text)-len(secret.Value)+1):]; len(end) > length; end = end[1:] {
			skip := bytes.IndexByte(end, secret.Value[0])
			if skip < 0 {
				break
			}
			if end = end[skip:]; bytes.HasPrefix(secret.Value, end) {
				length = max(length, len(end))
			}
		}
	}
	return length
}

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
