package shell

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestOnlyMissingUTF8LocalesAreReplaced(t *testing.T) {
	names := []string{"c", "c.utf8", "en_us.utf8"}
	listings := 0
	installed := &locales{folder: t.TempDir(), list: func() []string {
		listings++
		return names
	}}
	check := func(given, want Env) {
		t.Helper()
		given.replaceLocalesNotIn(installed)
		if !slices.Equal(given, want) {
			t.Errorf("got %q, want %q", given, want)
		}
	}
	check(Env{"LANG=en_US.UTF-8", "LC_TIME=de_DE.UTF-8", "LC_CTYPE=UTF-8", "LC_COLLATE=C", "X=de_DE.UTF-8"},
		Env{"LANG=en_US.UTF-8", "LC_TIME=C.UTF-8", "LC_CTYPE=C.UTF-8", "LC_COLLATE=C", "X=de_DE.UTF-8"})
	check(Env{"LANG=de_DE.UTF-8", "LOCPATH=/mine"}, Env{"LANG=de_DE.UTF-8", "LOCPATH=/mine"})
	if listings != 1 {
		t.Errorf("the locales were listed %d times", listings)
	}

	names = append(names, "de_de.utf8")
	err := os.WriteFile(filepath.Join(installed.folder, "locale-archive"), nil, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	check(Env{"LANG=de_DE.UTF-8"}, Env{"LANG=de_DE.UTF-8"})
}

func TestTheZoneIsKeptBesideTheBase(t *testing.T) {
	env := Env{"HOME=/home/a", "TOKEN=made-up", "TZ=", "TZDIR=/zones"}
	got := env.BaseWithZone()
	if want := (Env{"HOME=/home/a", "TZ=", "TZDIR=/zones"}); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
