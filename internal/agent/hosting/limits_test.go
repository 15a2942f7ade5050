package hosting

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/config"
	"github.com/drover/drover/internal/ledger/store"
	"github.com/drover/drover/internal/testing/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestLimits(t *testing.T) {
	testenv.Slow(t, "its inputs are large")
	dir := t.TempDir()
	s, err := store.Open(filepath.Join(dir, "db"), slog.New(slog.DiscardHandler))
	must(t, err)
	defer s.Close()
	defaults, err := config.NewFile(filepath.Join(dir, "missing")).Load()
	must(t, err)
	h := &Host{Options: Options{Store: s}, loaded: true}

	isRefused := func(inSession, inAll int) bool {
		request := Request{Prompt: "hi"}
		request.Session, request.Lane = "s", config.MainLane
		h.sessions, h.runs = map[sessionkey.Key]*session{"s": {inLine: inSession}}, map[string]*run{}
		for id := range inAll {
			h.runs[fmt.Sprint(id)] = nil
		}
		err := s.Write(func(tx *store.Tx) error { return h.checkRequest(tx, defaults, request) })
		if !errors.Is(err, wire.Limit) {
			must(t, err)
		}
		return err != nil
	}
	isCut := func(message drover.Message) bool {
		must(t, s.Write(func(tx *store.Tx) error { return appendMessages(tx, RunInfo{}, message) }))
		kept, err := h.readMessages("true ORDER BY id DESC LIMIT 1")
		must(t, err)
		if whole := kept[0].Text == message.Text && len(kept[0].Input) == len(message.Input); whole == kept[0].Truncated {
			t.Errorf("whole and truncated are both %t", whole)
		}
		return kept[0].Truncated
	}
	for name, c := range map[string]struct {
		last   int
		isPast func(int) bool
	}{
		"runs in a session":      {1000, func(n int) bool { return isRefused(n-1, n-1) }},
		"runs in all":            {20_000, func(n int) bool { return isRefused(0, n-1) }},
		"characters of a text":   {1 << 20, func(n int) bool { return isCut(drover.Message{Text: strings.Repeat("é", n)}) }},
		"characters of a result": {32 << 10, func(n int) bool { return isCut(drover.Message{Role: drover.RoleTool, Text: strings.Repeat("é", n)}) }},
		"bytes of an input":      {32 << 10, func(n int) bool { return isCut(drover.Message{Input: []byte(strings.Repeat("1", n))}) }},
	} {
		if at, past := c.isPast(c.last), c.isPast(c.last+1); at || !past {
			t.Errorf("%d %s are too many: %t, and one more: %t", c.last, name, at, past)
		}
	}
}
