// Package spool stores a command's raw output in append-only segment files.
//
// A segment is named by the position of its first byte, so offsets and line
// numbers never shift when other segments are dropped. The package is linked
// into the keeper, and keeps to a few imports and no goroutines.
package spool

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Extent is what the writer of a log knows about it.
type Extent struct {
	// Size and Lines count every byte and '\n' ever written, kept or not.
	Size  int64 `json:"size"`
	Lines int64 `json:"lines"`
	// Stored counts the bytes now on disk.
	Stored int64 `json:"stored"`
	// Segments counts the files that hold them. It only spares readers a listing.
	Segments int `json:"segments,omitempty"`
	// Lost counts the bytes dropped for good because the disk refused them.
	Lost int64 `json:"lost,omitempty"`
	// Fault is the disk's last error, once there was one.
	Fault string `json:"fault,omitempty"`
	// Unsaved is the newest bytes that the disk has refused so far. They end at Size.
	Unsaved []byte `json:"unsaved,omitempty"`
}

// Position is a place in a log: the number of bytes, and of '\n', before it.
type Position struct{ Byte, Line int64 }

// After returns the position that follows data, which starts at p.
func (p Position) After(data []byte) Position {
	return Position{p.Byte + int64(len(data)), p.Line + countLines(data)}
}

func countLines(data []byte) int64 { return int64(bytes.Count(data, []byte{'\n'})) }

const segmentPrefix = "out-"

func segmentPath(dir string, start Position) string {
	return dir + "/" + segmentPrefix + strconv.FormatInt(start.Byte, 10) + "-" + strconv.FormatInt(start.Line, 10)
}

func parseSegmentName(name string) (Position, bool) {
	numbers, ok := strings.CutPrefix(name, segmentPrefix)
	if !ok {
		return Position{}, false
	}
	first, second, _ := strings.Cut(numbers, "-")
	offset, offsetErr := strconv.ParseInt(first, 10, 64)
	line, lineErr := strconv.ParseInt(second, 10, 64)
	return Position{offset, line}, offsetErr == nil && lineErr == nil
}

// IsSegment reports whether a file's name is that of a segment.
func IsSegment(name string) bool {
	_, ok := parseSegmentName(name)
	return ok
}

// listSegments returns the starts of the segments in order. A missing folder has none.
func listSegments(dir string) ([]Position, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !isGone(err) {
		return nil, fmt.Errorf("cannot list output: %w", err)
	}
	var starts []Position
	for _, entry := range entries {
		if start, ok := parseSegmentName(entry.Name()); ok {
			starts = append(starts, start)
		}
	}
	slices.SortFunc(starts, func(a, b Position) int { return cmp.Compare(a.Byte, b.Byte) })
	return starts, nil
}

// Remove unlinks every segment in dir. The log is then one gap.
func Remove(dir string) error {
	starts, err := listSegments(dir)
	for _, start := range starts {
		if failure := os.Remove(segmentPath(dir, start)); failure != nil && !isGone(failure) {
			err = fmt.Errorf("cannot remove output: %w", failure)
		}
	}
	return err
}

// Measure works out an extent from the files alone, for a log whose writer
// died. The files do not tell what the disk refused.
func Measure(dir string) (Extent, error) {
	starts, err := listSegments(dir)
	if err != nil || len(starts) == 0 {
		return Extent{}, err
	}
	e := Extent{Segments: len(starts)}
	for _, start := range starts {
		info, err := os.Stat(segmentPath(dir, start))
		if err != nil {
			return Extent{}, fmt.Errorf("cannot measure output: %w", err)
		}
		e.Stored += info.Size()
	}
	end, err := segmentEnd(dir, starts[len(starts)-1])
	if err != nil {
		return Extent{}, fmt.Errorf("cannot measure output: %w", err)
	}
	e.Size, e.Lines = end.Byte, end.Line
	return e, nil
}

func segmentEnd(dir string, start Position) (Position, error) {
	file, err := os.Open(segmentPath(dir, start))
	if err != nil {
		return start, err
	}
	defer file.Close()
	end, buf := start, make([]byte, 64<<10)
	for {
		n, err := file.Read(buf)
		end = end.After(buf[:n])
		if errors.Is(err, io.EOF) {
			return end, nil
		} else if err != nil {
			return end, err
		}
	}
}

func isGone(err error) bool {
	return errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ENOTDIR)
}

// Segments are bare descriptors, since an os.File costs several more system
// calls to open and most logs are written once and read once.
const noFile = -1

func openFile(path string, flags int) (int, error) {
	return uninterrupted(func() (int, error) { return syscall.Open(path, flags|syscall.O_CLOEXEC, 0o600) })
}

func closeFile(fd *int) error {
	open := *fd
	if open == noFile {
		return nil
	}
	*fd = noFile
	return syscall.Close(open)
}

func uninterrupted(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, syscall.EINTR) {
			return n, err
		}
	}
}
