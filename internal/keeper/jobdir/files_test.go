package jobdir

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantStored stores value over what the file holds, and checks that it reads back, and that no part of it reads as another value.
func wantStored[T any](t *testing.T, dir, name string, value T, cut int, read func(string) (T, error)) {
	path := filepath.Join(dir, name)
	must(t, Store(dir, name, value))
	stored, err := os.ReadFile(path)
	must(t, err)
	want, _ := json.Marshal(value)
	again, err := read(dir)
	if got, _ := json.Marshal(again); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%s reads back as %s, %v; want %s", name, got, err, want)
	}
	must(t, os.Truncate(path, int64(cut%len(want))))
	torn, _ := read(dir)
	must(t, os.Remove(path))
	if missing, _ := read(dir); !reflect.DeepEqual(torn, missing) {
		t.Fatalf("%s reads as %+v", stored[:cut%len(want)], torn)
	}
}

// Each file of a folder holds the same text, which is what damage, an earlier command or a later version left.
func FuzzRecords(f *testing.F) {
	for _, seed := range []string{
		`{"version":1,"id":"job","session":"s","command":"é\n","keeper":{"pid":1},"rights":{"confined":true,"hidden":["/a"]}}`,
		`{"id":"job","log":{"size":5},"sizes":[{"cols":1}],"exit":{"reason":"exit","code":127},"doneAt":1,"replies":[{"call":"c"}]}  ` + "\n",
		`{"listed":true,"polled":{"s":3}}`, `{"version":2,"id":"job"}`, `{"version":2,"id":"job","command":["a"]}`,
		`{"id":"other","doneAt":1}`, `{"id":"job","doneAt":1,"exit":7}`, `{"id":"jo`, "\x00\x00", "",
	} {
		f.Add([]byte(seed), uint16(20))
	}
	dir := filepath.Join(f.TempDir(), "job")
	f.Fuzz(func(t *testing.T, text []byte, cut uint16) {
		must(t, os.RemoveAll(dir))
		must(t, os.Mkdir(dir, 0o700))
		for _, name := range []string{RecordFile, StateFile, MarksFile} {
			must(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
		}
		var header struct{ Version int }
		newer := json.Unmarshal(bytes.TrimSpace(text), &header) == nil && header.Version > Version
		record, err := ReadRecord(dir)
		switch {
		case newer != errors.Is(err, ErrNewer):
			t.Fatalf("format %d gives %v", header.Version, err)
		case errors.Is(err, fs.ErrNotExist) && len(text) > 0 && !json.Valid(bytes.TrimSpace(text)):
			t.Fatal("a damaged record reads as a command that never started, whose folder is deleted")
		case err == nil && record.ID != "job":
			t.Fatalf("another command's record is taken: %+v", record)
		}
		state, err := ReadState(dir)
		if must(t, err); state.ID != "job" || state.Exit != nil && state.Exit.String() == "" {
			t.Fatalf("the state is %+v", state)
		}
		marks, err := ReadMarks(dir)
		must(t, err)

		record.ID = "job"
		wantStored(t, dir, RecordFile, record, int(cut), ReadRecord)
		wantStored(t, dir, StateFile, state, int(cut), ReadState)
		wantStored(t, dir, MarksFile, marks, int(cut), ReadMarks)
	})
}
