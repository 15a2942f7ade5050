package shell

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestAFileThatChangedDuringACaptureCostsOneMoreRun(t *testing.T) {
	home := t.TempDir()
	path := filepath.Join(home, "visited")
	write := func(text string) {
		t.Helper()
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	capture := Capture{Source: filepath.Join(home, "init.sh"), Env: Env{"HOME=" + home}, Dir: home}
	trace := "+\t" + home + "\t\tcat visited\n"
	before := time.Now().Add(-time.Hour)
	after := time.Now().Add(time.Hour)

	write("1")
	settled := capture.Inputs("", trace, after, nil)
	if settled.Changed() {
		t.Error("a capture that began after the last change is stale")
	}
	write("22")
	if !settled.Changed() {
		t.Error("a change to a file that it read is missed")
	}

	first := capture.Inputs("", trace, before, settled)
	if !first.Changed() {
		t.Error("a capture that may have read the file before its change is trusted")
	}
	second := capture.Inputs("", trace, before, first)
	write("333")
	if second.Changed() {
		t.Error("a file that every run changes keeps the capture running again")
	}
}
