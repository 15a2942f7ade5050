package spool

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"syscall"
)

const (
	minLimit = 64 << 10
	// MaxUnsaved is how much of what the disk refuses is held in memory.
	MaxUnsaved = 64 << 10

	// The cap drops whole segments, so it leaves at most this share of itself unused.
	segmentsPerLimit = 16
	// Finding a line reads one segment at most.
	maxSegmentSize = 4 << 20
	// Each loss ends a segment early. This many short ones are kept.
	spareSegments = 1024
)

type segment struct {
	start Position
	size  int64
}

// Writer appends to a log. It is not safe for concurrent use.
type Writer struct {
	dir         string
	limit       int64
	segmentSize int64

	segments []segment
	fd       int // the last segment, while it may grow
	stored   int64
	synced   int64 // offset up to which Sync has nothing to do

	next    Position // of the first byte that is neither stored nor lost
	unsaved []byte   // starts at next
	lost    int64
	fault   error
}

// NewWriter returns a writer that keeps at most limit bytes (64 KiB or more)
// in dir: the start of the log and its newest part. It does no I/O until the
// first byte, and a missing folder is a fault like a full disk.
func NewWriter(dir string, limit int64) *Writer {
	limit = max(limit, minLimit)
	return &Writer{dir: dir, limit: limit, segmentSize: min(limit/segmentsPerLimit, maxSegmentSize), fd: noFile}
}

// Append adds p to the log. It never fails: the newest bytes that the disk
// refuses are held for a later try, and older ones become a gap.
func (w *Writer) Append(p []byte) {
	w.Flush()
	if len(w.unsaved) == 0 {
		p = p[w.store(p):]
	}
	if excess := len(w.unsaved) + len(p) - MaxUnsaved; excess > 0 {
		old := min(excess, len(w.unsaved))
		w.lose(w.unsaved[:old])
		w.lose(p[:excess-old])
		w.unsaved, p = slices.Delete(w.unsaved, 0, old), p[excess-old:]
	}
	w.unsaved = append(w.unsaved, p...)
}

// Flush tries once more to store what the disk has refused.
func (w *Writer) Flush() {
	w.unsaved = slices.Delete(w.unsaved, 0, w.store(w.unsaved))
}

// Behind reports whether the disk has refused bytes that are still held.
func (w *Writer) Behind() bool { return len(w.unsaved) > 0 }

// DropBefore unlinks the full segments that end at or before offset.
func (w *Writer) DropBefore(offset int64) {
	for len(w.segments) > 1 && w.segments[1].start.Byte <= offset {
		w.drop(0)
	}
}

// Erase overwrites with zeros what is stored of the bytes from one offset up to another.
func (w *Writer) Erase(from, to int64) {
	for _, s := range w.segments {
		start, end := max(from-s.start.Byte, 0), min(to-s.start.Byte, s.size)
		if start >= end {
			continue
		}
		fd, err := openFile(segmentPath(w.dir, s.start), syscall.O_WRONLY)
		zeros := make([]byte, min(end-start, MaxUnsaved))
		for err == nil && start < end {
			var n int
			n, err = syscall.Pwrite(fd, zeros[:min(end-start, MaxUnsaved)], start)
			start += int64(n)
		}
		if err := cmp.Or(err, closeFile(&fd)); err != nil {
			w.fault = err
		}
	}
}

// lose skips p. What follows goes to a new segment, so offsets never shift.
func (w *Writer) lose(p []byte) {
	w.next = w.next.After(p)
	w.lost += int64(len(p))
	w.endSegment()
}

// store writes as much of p as the disk takes, and returns how much that was.
func (w *Writer) store(p []byte) (done int) {
	for done < len(p) {
		n, err := w.writeSome(p[done:])
		if err != nil {
			w.fault = err
			break
		}
		done += n
	}
	return done
}

func (w *Writer) writeSome(p []byte) (int, error) {
	if w.fd == noFile {
		const flags = syscall.O_WRONLY | syscall.O_CREAT | syscall.O_TRUNC | syscall.O_NOFOLLOW
		fd, err := openFile(segmentPath(w.dir, w.next), flags)
		if err != nil {
			return 0, err
		}
		w.fd, w.segments = fd, append(w.segments, segment{start: w.next})
	}
	p = p[:min(int64(len(p)), w.segmentSize-w.last().size)]
	w.makeRoom(int64(len(p)))
	n, err := uninterrupted(func() (int, error) { return syscall.Write(w.fd, p) })
	if err != nil {
		return 0, err
	} else if n == 0 {
		return 0, io.ErrShortWrite
	}
	w.next = w.next.After(p[:n])
	w.stored += int64(n)
	w.last().size += int64(n)
	if w.last().size == w.segmentSize {
		w.endSegment()
	}
	return n, nil
}

func (w *Writer) last() *segment { return &w.segments[len(w.segments)-1] }

// makeRoom drops the oldest segments but the first until n more bytes fit.
func (w *Writer) makeRoom(n int64) {
	for w.stored+n > w.limit || int64(len(w.segments)) > w.limit/w.segmentSize+spareSegments {
		w.drop(1)
	}
}

func (w *Writer) drop(i int) {
	if err := syscall.Unlink(segmentPath(w.dir, w.segments[i].start)); err != nil && !isGone(err) {
		w.fault = err
	}
	w.stored -= w.segments[i].size
	w.segments = slices.Delete(w.segments, i, i+1)
}

func (w *Writer) endSegment() {
	if err := w.Close(); err != nil {
		w.fault = err
	}
}

// Extent describes the log as it is now. The result shares no memory with w.
func (w *Writer) Extent() Extent {
	end := w.next.After(w.unsaved)
	e := Extent{Size: end.Byte, Lines: end.Line, Stored: w.stored, Segments: len(w.segments), Lost: w.lost}
	if w.fault != nil {
		e.Fault = w.fault.Error()
	}
	if len(w.unsaved) > 0 {
		e.Unsaved = bytes.Clone(w.unsaved)
	}
	return e
}

// Sync makes what is stored survive a power cut. It also works after Close.
func (w *Writer) Sync() error {
	var paths []string
	for _, s := range w.segments {
		if s.start.Byte+s.size > w.synced {
			paths = append(paths, segmentPath(w.dir, s.start))
		}
	}
	if len(paths) == 0 {
		return nil
	}
	for _, path := range append(paths, w.dir) {
		if err := syncPath(path); err != nil {
			return fmt.Errorf("cannot sync output: %w", err)
		}
	}
	w.synced = w.next.Byte
	return nil
}

func syncPath(path string) error {
	fd, err := openFile(path, syscall.O_RDONLY)
	if err != nil {
		return err
	}
	defer syscall.Close(fd)
	_, err = uninterrupted(func() (int, error) { return 0, syscall.Fsync(fd) })
	return err
}

// Close releases the open segment. A later Append starts a new one.
func (w *Writer) Close() error {
	err := closeFile(&w.fd)
	// A full disk lets a file be created and then takes none of its bytes.
	if len(w.segments) > 0 && w.last().size == 0 {
		w.drop(len(w.segments) - 1)
	}
	if err != nil {
		return fmt.Errorf("cannot close output: %w", err)
	}
	return nil
}

// Discard closes the writer and unlinks its segments without listing the folder.
func (w *Writer) Discard() {
	w.endSegment()
	for len(w.segments) > 0 {
		w.drop(len(w.segments) - 1)
	}
}
