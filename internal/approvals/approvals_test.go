package approvals

import (
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/agent"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/ledger"
	"github.com/drover/drover/internal/ledger/store"
	"github.com/drover/drover/internal/testing/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T) *Store {
	s, err := store.Open(filepath.Join(t.TempDir(), "db"), slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return New(s, ledger.New(s, slog.Default()))
}

func TestTheTrailKeepsTheLatest(t *testing.T) {
	testenv.Slow(t, "its inputs are large")
	d := newStore(t)
	must(t, d.store.Write(func(tx *store.Tx) error {
		for n := range maxRulings + 5 {
			must(t, audit(tx, drover.Approval{Command: strconv.Itoa(n)}, drover.Allowed, "a rule"))
		}
		return nil
	}))
	must(t, d.audit(drover.Approval{Command: strings.Repeat("a", 10*rulingChars)}, drover.Refused, "a miss"))
	kept, err := d.history(t.Context(), nil, wire.RulingsPage{Limit: 2 * maxRulings})
	must(t, err)
	if n := len(kept.Rulings); n != maxRulings || kept.Rulings[0].Command != "6" || len(kept.Rulings[n-1].Command) > 2*rulingChars {
		t.Errorf("it keeps %d, from %+v", n, kept.Rulings[0])
	}
}

func TestARequestTooLongToShowIsRefused(t *testing.T) {
	_, err := newStore(t).Ask(t.Context(), drover.Approval{ID: "a", Kind: KindExec, Command: strings.Repeat("a", maxRequestBytes)}, time.Millisecond)
	if !errors.Is(err, wire.Denied) {
		t.Errorf("the error is %v", err)
	}
}

func TestReadingInsideTheWorkspace(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Symlink("/", dir+"/out"))
	for call, want := range map[string]bool{
		`Read {"file_path": "DIR/a", "limit": 5}`:          true,
		`Grep {"pattern": "/etc/..", "glob": "*.{go,md}"}`: true,
		`Glob {"pattern": "**/*.go", "path": "DIR"}`:       true,
		`Glob {"pattern": "DIR/src/*.go"}`:                 true,
		`Read {}`:                                          false,
		`Read {"file_path": "DIR/out/etc"}`:                false,
		`Read {"file_path": "/etc", "File_Path": "DIR/a"}`: false,
		`Read {"paths": ["/etc"]}`:                         false,
		`Grep {"pattern": "a", "path": "DIR/.."}`:          false,
		`Glob {"pattern": "/etc/*"}`:                       false,
		`Glob {"pattern": "DIR*/a"}`:                       false,
		`Glob {"pattern": "*/../../*"}`:                    false,
		`Glob {"pattern": "{a,/etc}/*"}`:                   false,
	} {
		name, text, _ := strings.Cut(strings.ReplaceAll(call, "DIR", dir), " ")
		var in input
		must(t, json.Unmarshal([]byte(text), &in))
		if in.readsInside(NativeCall{ToolCall: agent.ToolCall{Name: name}, Dir: dir, Workspace: dir}) != want {
			t.Errorf("%s should be %v", call, want)
		}
	}
}
