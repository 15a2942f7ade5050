package mask

// maxHidden is how many bytes of escape sequences may lie within a secret that comes in several pieces.
const maxHidden = 16 << 10

// Stream masks output that comes in pieces. It holds back an end that may be the
// beginning of a secret. If that is let go and the secret then completes, the rest is still masked.
type Stream struct {
	set       *Set
	leastHeld int

	// text is the last of what has been passed on, and from passed on what is held back.
	text   []byte
	passed int
	masked bool // the last thing passed on was a placeholder

	visible visible // of text
	spans   []span
	out     []byte
}

// NewStream returns a stream that holds back only a beginning of at least leastHeld
// bytes. A value above 1 spares ordinary output a delay. The price is that the first
// leastHeld-1 bytes of a secret show if it is written byte by byte.
func (s *Set) NewStream(leastHeld int) *Stream { return &Stream{set: s, leastHeld: leastHeld} }

// Write returns what can be passed on now, which is valid until the next call.
func (s *Stream) Write(data []byte) []byte {
	if s.set == nil {
		return data
	}
	spent := s.spent()
	s.text = append(s.text[:copy(s.text, s.text[spent:])], data...)
	s.passed -= spent
	s.visible.read(s.text)
	return s.pass(max(s.holdFrom(), s.passed))
}

// spent returns how much of the text can no longer be a part of a secret that is still to complete.
func (s *Stream) spent() int {
	needed := s.passed - s.set.longest + 1
	if v := &s.visible; v.differs && len(v.text) > 0 {
		needed = min(needed, v.rawOffset(max(len(v.text)-s.set.longest, 0)))
	}
	return max(needed, s.passed-s.set.longest-maxHidden, 0)
}

// holdFrom returns the offset from which the text may be the beginning of a secret.
func (s *Stream) holdFrom() int {
	from := len(s.text)
	if length := s.set.unfinished(s.text); length >= s.leastHeld {
		from -= length
	}
	if v := &s.visible; v.differs {
		if length := s.set.unfinished(v.text); length >= s.leastHeld {
			from = min(from, v.rawOffset(len(v.text)-length))
		}
	}
	return max(from, len(s.text)-s.set.longest-maxHidden)
}

// Held is the number of bytes that are held back.
func (s *Stream) Held() int { return len(s.text) - s.passed }

// Flush is Write for what is held back.
func (s *Stream) Flush() []byte {
	if s.Held() == 0 {
		return nil
	}
	return s.pass(len(s.text))
}

// find returns the secrets in the text, in order. The raw bytes count too, since a title or a link may hold one.
func (s *Stream) find() []span {
	s.spans = s.spans[:0]
	if v := &s.visible; v.differs {
		s.spans = s.set.find(s.spans, v.text)
		for i, shown := range s.spans {
			s.spans[i] = span{v.rawOffset(shown.start), v.rawOffset(shown.end-1) + 1, shown.name}
		}
	}
	s.spans = s.set.find(s.spans, s.text)
	return merge(s.spans)
}

// pass returns the text up to end, masked.
func (s *Stream) pass(end int) []byte {
	from := s.passed
	s.passed, s.out = end, s.out[:0]
	spans := s.find()
	if len(spans) == 0 {
		s.masked = s.masked && from == end
		return s.text[from:end]
	}
	for _, secret := range spans {
		if secret.end <= from || secret.start >= end || from >= end {
			continue
		}
		continues := secret.start < from && s.masked
		start := max(from, secret.start)
		s.out = append(s.out, s.text[from:start]...)
		// The sequences come first, since the beginning of one may have been passed on already.
		s.out = appendSequences(s.out, s.text[secret.start:secret.end], start-secret.start, end-secret.start)
		if !continues {
			s.out = append(s.out, placeholderStart+secret.name+placeholderEnd...)
		}
		from, s.masked = secret.end, true
	}
	if from < end {
		s.out, s.masked = append(s.out, s.text[from:end]...), false
	}
	return s.out
}
