package terminal

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/drover/drover/internal/keeper/spool"
)

type readBuffer [64 << 10]byte

var readBuffers = sync.Pool{New: func() any { return new(readBuffer) }}

// scanner follows a log without rendering it. A copy is a checkpoint.
type scanner struct {
	parser
	offset  int64
	modes   modeSet
	skipped bool // some output before offset went unread
}

// scan advances to end. It calls visit, if not nil, after each token, and stops
// early when that returns false.
func (s *scanner) scan(log *spool.Log, end int64, visit func(kind tokenKind, text []byte) bool) error {
	buf := readBuffers.Get().(*readBuffer)
	defer readBuffers.Put(buf)
	for s.offset < end {
		n, missing, err := log.Read(buf[:min(int64(len(buf)), end-s.offset)], s.offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return fmt.Errorf("cannot read the terminal's output: %w", err)
		}
		if n == 0 && missing == 0 {
			return nil
		}
		if n == 0 {
			s.offset = min(s.offset+missing, end)
			s.state = inText
			s.skipped = true
		}
		for b := buf[:n]; len(b) > 0; {
			used, kind := s.next(b)
			s.offset += int64(used)
			s.modes.apply(kind, &s.seq)
			if kind != tokenNone && visit != nil && !visit(kind, b[:used]) {
				return nil
			}
			b = b[used:]
		}
	}
	return nil
}
