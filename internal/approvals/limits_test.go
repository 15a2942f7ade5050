package approvals

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/ledger/store"
	"github.com/drover/drover/internal/testing/testenv"
)

func TestLimits(t *testing.T) {
	testenv.Slow(t, "its inputs are large")
	fill := func(tx *store.Tx, count int, rows string) {
		_, err := tx.Exec(fmt.Sprintf("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) INSERT INTO %s FROM n", count, rows))
		must(t, err)
	}
	ask := func(d *Store, tx *store.Tx, command string) error {
		_, err := d.add(tx, openRequest{Approval: drover.Approval{ID: "a", Command: command}}, time.Hour)
		return err
	}
	for name, c := range map[string]struct {
		last    int
		refusal error
		try     func(d *Store, tx *store.Tx, n int) error
	}{
		"requests that wait": {1000, wire.Limit, func(d *Store, tx *store.Tx, n int) error {
			fill(tx, n-1, "approvals SELECT i, i, '', 1 << 60, '{}'")
			return ask(d, tx, "ls")
		}},
		"bytes of a request": {256 << 10, wire.Denied, func(d *Store, tx *store.Tx, n int) error {
			rest := len(store.Encoded(drover.Approval{ID: "a", Command: "x", CreatedAt: now(), ExpiresAt: now()})) - 1
			return ask(d, tx, strings.Repeat("x", n-rest))
		}},
		"saved rules": {10_000, wire.Limit, func(_ *Store, tx *store.Tx, n int) error {
			fill(tx, n-1, "saved_rules SELECT i, i, '', '{}'")
			return saveRules(tx, make([]drover.SavedRule, 1))
		}},
	} {
		for n, want := range map[int]error{c.last: nil, c.last + 1: c.refusal} {
			d := newStore(t)
			if err := d.store.Write(func(tx *store.Tx) error { return c.try(d, tx, n) }); !errors.Is(err, want) {
				t.Errorf("%d %s: got %v, want %v", n, name, err, want)
			}
		}
	}
}
