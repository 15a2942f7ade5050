package output

import (
	"bytes"
	"sort"

	"github.com/drover/drover/internal/keeper/spool"
)

const defaultBlockSize = 128 << 10

// reader buffers a range of a log. After an error it behaves as if at the end.
type reader struct {
	log       *spool.Log
	off, end  int64
	blockSize int
	unread    []byte // starts at off
	store     []byte
	missing   int64 // length of the gap that follows unread, once seen
	err       error
}

func newReader(log *spool.Log, from, end int64) reader {
	return reader{log: log, off: from, end: end, blockSize: defaultBlockSize}
}

// peek returns the bytes at off: n or more, unless a gap or the end comes first.
// They are valid until the next peek.
func (r *reader) peek(n int) []byte {
	if len(r.unread) < n {
		r.fill(n)
	}
	return r.unread
}

func (r *reader) fill(n int) {
	for len(r.unread) < n && r.missing == 0 && r.err == nil && !r.buffersEnd() {
		size := int(min(int64(max(n, r.blockSize)), r.end-r.off))
		if len(r.store) < size {
			r.store = make([]byte, size)
		}
		kept := copy(r.store, r.unread)
		var got int
		got, r.missing, r.err = r.log.Read(r.store[kept:size], r.off+int64(kept))
		r.unread = r.store[:kept+got]
	}
}

func (r *reader) buffersEnd() bool { return r.off+int64(len(r.unread)) >= r.end }

func (r *reader) skip(n int) {
	r.unread = r.unread[n:]
	r.off += int64(n)
}

// skipGap moves past the gap that made peek return nothing. It reports false
// if that was the end instead.
func (r *reader) skipGap() bool {
	if r.missing == 0 {
		return false
	}
	r.off = min(r.off+r.missing, r.end)
	r.missing = 0
	return true
}

var newline = []byte{'\n'}

func countLines(data []byte) int64 { return int64(bytes.Count(data, newline)) }

// locate returns the position of byte off or, if that is inside a gap, of the gap's start.
func locate(log *spool.Log, off int64) (spool.Position, error) {
	marks, err := log.Marks()
	if err != nil {
		return spool.Position{}, err
	}
	at := marks[sort.Search(len(marks), func(i int) bool { return marks[i].Byte > off })-1]
	r := newReader(log, at.Byte, off)
	for data := r.peek(1); len(data) > 0; data = r.peek(1) {
		at = at.After(data)
		r.skip(len(data))
	}
	return at, r.err
}

// seekLine finds the start of a line, counted from 0. Both results are that
// position, unless it is in a gap: then they are the gap's start and end.
func seekLine(log *spool.Log, line int64) (before, after spool.Position, err error) {
	if line <= 0 {
		return before, after, nil
	} else if line > log.Lines() {
		end := spool.Position{Byte: log.Size(), Line: log.Lines()}
		return end, end, nil
	}
	marks, err := log.Marks()
	if err != nil {
		return before, after, err
	}
	i := sort.Search(len(marks), func(i int) bool { return marks[i].Line >= line })
	at := marks[i-1]
	r := newReader(log, at.Byte, marks[i].Byte)
	for data := r.peek(1); len(data) > 0; data = r.peek(1) {
		if next := at.After(data); next.Line < line {
			at = next
			r.skip(len(data))
			continue
		}
		n := 0
		for range line - at.Line {
			n += bytes.IndexByte(data[n:], '\n') + 1
		}
		at = at.After(data[:n])
		return at, at, nil
	}
	return at, marks[i], r.err
}

// maxLookBack bounds the search for the start of a line.
const maxLookBack = 1 << 20

// lineStart returns a place to start cleaning so that the bytes from off come
// out right: the start of their line, of the gap before them, or a place far
// enough back. It is not below floor.
func lineStart(log *spool.Log, off, floor int64) (int64, error) {
	for back := int64(4 << 10); ; back *= 16 {
		from := max(off-back, floor)
		start := int64(-1)
		r := newReader(log, from, off)
		for r.off < off && r.err == nil {
			at := r.off
			data := r.peek(1)
			if i := bytes.LastIndexByte(data, '\n'); i >= 0 {
				start = at + int64(i) + 1
			}
			r.skip(len(data))
			if len(data) == 0 && r.skipGap() {
				gap, err := locate(log, at)
				start, r.err = max(gap.Byte, floor), err
			}
		}
		if start >= 0 || r.err != nil {
			return start, r.err
		} else if from == floor || back >= maxLookBack {
			return from, nil
		}
	}
}
