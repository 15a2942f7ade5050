package job

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"
)

func expectCheck(t *testing.T, r *retiredCalls, key callKey, began time.Time, want error) {
	t.Helper()
	if err := r.check(key, began); !errors.Is(err, want) {
		t.Errorf("checking %v gives %v, want %v", key, err, want)
	}
}

func TestARetiredCallIsKnownToTheNextDaemon(t *testing.T) {
	path := filepath.Join(t.TempDir(), "calls")
	now := time.Now()
	first := &retiredCalls{path: path}
	expectCheck(t, first, callKey{"a", "1"}, now, nil)
	first.add(callKey{"a", "1"}, now)

	next := &retiredCalls{path: path}
	expectCheck(t, next, callKey{"a", "1"}, now, ErrAlreadyRan)
	expectCheck(t, next, callKey{"b", "1"}, now, nil)
	expectCheck(t, next, callKey{"a", "2"}, now.AddDate(-1, 0, 0), nil)
}

func TestARetiredCallThatTheDiskRefusesIsHeldInMemory(t *testing.T) {
	r := &retiredCalls{path: filepath.Join(t.TempDir(), "missing", "calls")}
	r.add(callKey{"a", "1"}, time.Now())
	expectCheck(t, r, callKey{"a", "1"}, time.Now(), ErrAlreadyRan)
}

// callsOfOnePage returns n calls that all fall in the first page.
func callsOfOnePage(n int) (keys []callKey) {
	for i := 0; len(keys) < n; i++ {
		key := callKey{"a", fmt.Sprint(i)}
		if _, offset := key.locate(); offset == 0 {
			keys = append(keys, key)
		}
	}
	return keys
}

func TestARetryOlderThanAllRetiredCallsIsRefused(t *testing.T) {
	const capacity = retiredPage / retiredEntry
	keys := callsOfOnePage(capacity + 2)
	dropped, fresh := keys[0], keys[capacity+1]
	fill := func(from time.Time) *retiredCalls {
		r := &retiredCalls{path: filepath.Join(t.TempDir(), "calls")}
		for i, key := range keys[:capacity+1] {
			r.add(key, from.Add(time.Duration(i)*time.Second))
		}
		return r
	}

	yesterday := time.Now().AddDate(0, 0, -1)
	r := fill(yesterday)
	expectCheck(t, r, dropped, yesterday, ErrMayHaveRun)
	expectCheck(t, r, keys[1], yesterday, ErrAlreadyRan)
	expectCheck(t, r, fresh, time.Now(), nil)

	clockSetBack := fill(time.Now().AddDate(0, 0, 1))
	expectCheck(t, clockSetBack, fresh, time.Now(), nil)
}

func BenchmarkCheckingAndRetiringACall(b *testing.B) {
	r := &retiredCalls{path: filepath.Join(b.TempDir(), "calls")}
	for i := 0; b.Loop(); i++ {
		key := callKey{"a", fmt.Sprint(i)}
		if err := r.check(key, time.Time{}); err != nil {
			b.Fatal(err)
		}
		r.add(key, time.Now())
	}
}
