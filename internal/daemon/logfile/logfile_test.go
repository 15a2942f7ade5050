package logfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover/drover/internal/sys/home"
)

func TestRotationKeepsTheNewestAndItsOtherWriters(t *testing.T) {
	dir := home.Dir(t.TempDir())
	open := func() *os.File {
		file, err := dir.OpenLog()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { file.Close() })
		return file
	}
	keeper, log := open(), &rotating{file: open(), limit: 4}
	for n := range 9 {
		fmt.Fprintln(log, n)
	}
	fmt.Fprintln(keeper, "keeper")
	paths, _ := filepath.Glob(dir.Log() + "*")
	var got []string
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		got = append(got, strings.Join(strings.Fields(string(content)), ","))
	}
	if want := "8,keeper 6,7 4,5 2,3"; strings.Join(got, " ") != want {
		t.Errorf("%v hold %q, want %s", paths, got, want)
	}
}

func TestAFileThatTheLogLinksToIsNeverCut(t *testing.T) {
	theirs, link := t.TempDir()+"/theirs", t.TempDir()+"/daemon.log"
	if err := os.Symlink(theirs, link); err != nil {
		t.Fatal(err)
	}
	file, err := os.OpenFile(link, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	log := &rotating{file: file, limit: 1}
	for _, line := range []string{"one\n", "two\n"} {
		if _, err := log.Write([]byte(line)); err != nil {
			t.Fatal(err)
		}
	}
	if text, err := os.ReadFile(theirs); string(text) != "one\ntwo\n" {
		t.Errorf("their file has %q (%v)", text, err)
	}
}
