package mask

// Stream masks output that comes in pieces. It holds back an end that may be the
// beginning of a secret. If that is let go and the secret then completes, the rest is still masked.
type Stream struct {
	set       *Set
	leastHeld int

	// text is the last of what has been passed on, and from passed on what is held back.
	text   []byte
	passed int
	masked bool // the last thing passed on was a marker
	out    []byte
}

// NewStream returns a stream that holds back only a beginning of at least leastHeld
// bytes. Above 1, that spares ordinary output a delay, and shows as much less one of a secret that is written byte by byte.
func (s *Set) NewStream(leastHeld int) *Stream { return &Stream{set: s, leastHeld: leastHeld} }

// Write returns what can be passed on now, which is valid until the next call.
func (s *Stream) Write(data []byte) []byte {
	if s.set == nil {
		return data
	}
	if spent := s.passed - s.set.longest + 1; spent > 0 {
		s.text, s.passed = s.text[:copy(s.text, s.text[spent:])], s.passed-spent
	}
	s.text = append(s.text, data...)
	held := s.set.unfinished(s.text)
	if held < s.leastHeld {
		held = 0
	}
	return s.pass(max(len(s.text)-held, s.passed))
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

func (s *Stream) pass(end int) []byte {
	from := s.passed
	s.passed, s.out = end, s.out[:0]
	spans := s.set.find(s.text)
	if len(spans) == 0 {
		s.masked = s.masked && from == end
		return s.text[from:end]
	}
	for _, secret := range spans {
		if secret.end <= from || secret.start >= end || from >= end {
			continue
		}
		if continues := secret.start < from && s.masked; !continues {
			s.out = append(s.out, s.text[from:max(from, secret.start)]...)
			s.out = append(append(append(s.out, "[masked:"...), secret.name...), ']')
		}
		from, s.masked = secret.end, true
	}
	if from < end {
		s.out, s.masked = append(s.out, s.text[from:end]...), false
	}
	return s.out
}
