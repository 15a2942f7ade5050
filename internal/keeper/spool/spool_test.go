package spool

import (
	"bytes"
	"errors"
	"fmt"
	"go/build"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"
)

// numbered returns size bytes in which every stretch is unlike any other.
func numbered(size int) []byte {
	var data []byte
	for i := 0; len(data) < size; i++ {
		data = fmt.Appendf(data, "line %d\n", i)
	}
	return data[:size]
}

type gap struct{ from, to int64 }

// verify reads the whole log, checks each byte and mark against what was written, and returns the gaps.
func verify(t rapid.TB, log *Log, written []byte, readSize int) (gaps []gap) {
	t.Helper()
	defer log.Close()
	if log.Size() != int64(len(written)) || log.Lines() != countLines(written) {
		t.Fatalf("log has %d bytes and %d lines, want %d and %d", log.Size(), log.Lines(), len(written), countLines(written))
	}
	marks, err := log.Marks()
	if err != nil {
		t.Fatal(err)
	}
	for _, mark := range marks {
		if want := countLines(written[:mark.Byte]); mark.Line != want {
			t.Fatalf("mark %v should be on line %d", mark, want)
		}
	}
	buf := make([]byte, readSize)
	for off := int64(0); ; {
		n, missing, err := log.Read(buf, off)
		if errors.Is(err, io.EOF) && off == log.Size() {
			return gaps
		} else if err != nil || (n == 0) == (missing == 0) {
			t.Fatalf("Read at %d = %d, %d, %v", off, n, missing, err)
		}
		if !bytes.HasPrefix(written[off:], buf[:n]) {
			t.Fatalf("wrong bytes at %d", off)
		}
		if missing > 0 {
			gaps = append(gaps, gap{off, off + missing})
			if !slices.ContainsFunc(marks, func(p Position) bool { return p.Byte == off+missing }) {
				t.Fatalf("the gap that ends at %d has no mark", off+missing)
			}
		}
		off += int64(n) + missing
	}
}

func TestCapKeepsTheStartAndTheNewest(t *testing.T) {
	all, root := numbered(300<<10), t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(minLimit, 100<<10).Draw(t, "limit")
		data := all[:rapid.OneOf(rapid.IntRange(0, len(all)), rapid.IntRange(limit-1, limit+1)).Draw(t, "size")]
		w := NewWriter(root, int64(limit))
		defer w.Discard()
		for piece := range slices.Chunk(data, rapid.IntRange(500, len(all)).Draw(t, "append")) {
			if w.Append(piece); w.Extent().Stored > int64(limit) {
				t.Fatalf("stored %d bytes", w.Extent().Stored)
			}
		}
		e := w.Extent()
		if measured, err := Measure(root); err != nil || !reflect.DeepEqual(measured, e) {
			t.Fatalf("measured %+v, %v; want %+v", measured, err, e)
		}
		gaps := verify(t, Open(root, e), data, rapid.IntRange(500, len(all)).Draw(t, "read"))
		switch {
		case len(data) <= limit && len(gaps) == 0:
		case len(data) <= limit, len(gaps) != 1, gaps[0].from == 0, gaps[0].to == e.Size,
			gaps[0].to-gaps[0].from != e.Size-e.Stored, e.Stored < int64(limit)*9/10:
			t.Fatalf("gaps %v in %+v", gaps, e)
		}
	})
}

func TestViewOutlivesLaterWrites(t *testing.T) {
	dir, data := t.TempDir(), numbered(400<<10)
	w := NewWriter(dir, minLimit)
	defer w.Close()
	w.Append(data[:100])
	small := Open(dir, w.Extent())
	w.Append(data[100:20_000])
	listed := Open(dir, w.Extent())
	if _, err := listed.Marks(); err != nil {
		t.Fatal(err)
	}
	w.Append(data[20_000:])
	if gaps := verify(t, small, data[:100], 4096); gaps != nil {
		t.Errorf("gaps %v in the first segment", gaps)
	}
	if gaps := verify(t, listed, data[:20_000], 4096); !slices.Equal(gaps, []gap{{4096, 20_000}}) {
		t.Errorf("segments unlinked under the reader gave gaps %v", gaps)
	}
}

func TestFolderThatAppearsLater(t *testing.T) {
	for _, refused := range []int{10, MaxUnsaved, 200_000} {
		dir, data := filepath.Join(t.TempDir(), "job"), numbered(refused+5000)
		w := NewWriter(dir, 1<<20)
		for piece := range slices.Chunk(data[:refused], 7000) {
			w.Append(piece)
		}
		var want []gap
		lost := int64(max(refused-MaxUnsaved, 0))
		if lost > 0 {
			want = []gap{{0, lost}}
		}
		before := w.Extent()
		if before.Fault != syscall.ENOENT.Error() || before.Lost != lost || before.Stored != 0 {
			t.Fatalf("fault %q, lost %d, stored %d", before.Fault, before.Lost, before.Stored)
		}
		if err := os.Mkdir(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		w.Append(data[refused:])
		after := w.Extent()
		if err := errors.Join(w.Close(), w.Sync()); err != nil || after.Unsaved != nil || after.Lost != lost {
			t.Fatalf("%v; %d unsaved, %d lost", err, len(after.Unsaved), after.Lost)
		}
		for _, e := range []Extent{before, after} {
			if gaps := verify(t, Open(dir, e), data[:e.Size], 3000); !slices.Equal(gaps, want) {
				t.Errorf("gaps %v, want %v", gaps, want)
			}
		}
	}
}

// The file size limit belongs to the whole process, so the test runs in a child.
func TestDiskThatFillsAndEmpties(t *testing.T) {
	const inChild = "SPOOL_TEST_CHILD"
	if os.Getenv(inChild) == "" {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inChild+"=1")
		if out, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	var original syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &original); err != nil {
		t.Fatal(err)
	}
	allow := func(size uint64) {
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: original.Max}); err != nil {
			t.Fatal(err)
		}
	}
	dir, data := t.TempDir(), numbered(500_000)
	w := NewWriter(dir, 256<<20)
	defer w.Close()

	allow(1000)
	w.Append(data[:3000])
	if e := w.Extent(); e.Stored != 1000 || !bytes.Equal(e.Unsaved, data[1000:3000]) || e.Fault != syscall.EFBIG.Error() {
		t.Fatalf("after a short write: stored %d, unsaved %d, fault %q", e.Stored, len(e.Unsaved), e.Fault)
	}
	allow(0)
	for piece := range slices.Chunk(data[3000:], 10_000) {
		w.Append(piece)
	}
	full := w.Extent()
	allow(original.Cur)
	w.Flush()

	for _, e := range []Extent{full, w.Extent()} {
		want := gap{1000, int64(len(data) - MaxUnsaved)}
		if gaps := verify(t, Open(dir, e), data, 9000); !slices.Equal(gaps, []gap{want}) || e.Lost != want.to-want.from {
			t.Errorf("gaps %v and %d lost, want %v", gaps, e.Lost, want)
		}
	}
	if files, _ := os.ReadDir(dir); len(files) != 2 || w.Extent().Unsaved != nil {
		t.Errorf("files %v, %d unsaved", files, len(w.Extent().Unsaved))
	}
}

func TestRemovalLeavesOneGapAndOtherFiles(t *testing.T) {
	for name, remove := range map[string]func(*Writer) error{
		"Remove":  func(w *Writer) error { return errors.Join(w.Close(), Remove(w.dir)) },
		"Discard": func(w *Writer) error { w.Discard(); return w.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			dir, data := t.TempDir(), numbered(100_000)
			if err := os.WriteFile(filepath.Join(dir, "out-1-2.json"), nil, 0o600); err != nil {
				t.Fatal(err)
			}
			w := NewWriter(dir, minLimit)
			w.Append(data)
			e := w.Extent()
			if err := remove(w); err != nil {
				t.Fatal(err)
			}
			if gaps := verify(t, Open(dir, e), data, 100); !slices.Equal(gaps, []gap{{0, e.Size}}) {
				t.Errorf("gaps %v", gaps)
			}
			if files, _ := os.ReadDir(dir); len(files) != 1 {
				t.Errorf("left %v", files)
			}
		})
	}
}

func TestImportsStaySmall(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	if err != nil {
		t.Fatal(err)
	}
	allowed := strings.Fields("bytes cmp errors fmt io os slices sort strconv strings syscall")
	for _, path := range pkg.Imports {
		if !slices.Contains(allowed, path) {
			t.Errorf("every keeper would pay for %s", path)
		}
	}
}

func BenchmarkAppend(b *testing.B) {
	w, data := NewWriter(b.TempDir(), 256<<20), numbered(1<<20)
	defer w.Discard()
	b.SetBytes(int64(len(data)))
	b.ReportAllocs()
	for b.Loop() {
		w.Append(data)
	}
}

func TestDropAndEraseLeaveNothingOfWhatCameBefore(t *testing.T) {
	all, dir := numbered(20_000), t.TempDir()
	w := NewWriter(dir, minLimit)
	defer w.Close()
	w.Append(all)
	segmentSize := minLimit / segmentsPerLimit
	for _, offset := range []int{10, segmentSize, 9000, 8999, len(all)} {
		w.DropBefore(int64(offset))
		w.Erase(0, int64(offset))
		if offset == 8999 {
			offset++ // nothing comes back
		}
		starts, _ := listSegments(dir)
		var stored []byte
		for _, start := range starts {
			content, err := os.ReadFile(segmentPath(dir, start))
			if err != nil {
				t.Fatal(err)
			}
			stored = append(stored, content...)
		}
		if want := append(make([]byte, offset%segmentSize), all[offset:]...); !bytes.Equal(stored, want) {
			t.Errorf("after %d, the folder has %d bytes that are not the %d wanted", offset, len(stored), len(want))
		}
	}
}
