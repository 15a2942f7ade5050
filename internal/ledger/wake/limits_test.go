package wake

import (
	"errors"
	"fmt"
	"testing"

	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/api/wire"
)

func TestPast4096WaitingSessionsAnotherIsRefused(t *testing.T) {
	w := Waker{waiters: map[sessionkey.Key]*waiter{}}
	for n := range 4095 {
		w.waiters[sessionkey.Key(fmt.Sprint(n))] = &waiter{}
	}
	_, at := w.register(&waiter{}, "last", false)
	_, past := w.register(&waiter{}, "one more", false)
	if at != nil || !errors.Is(past, wire.Limit) {
		t.Errorf("the last gives %v, and one more %v", at, past)
	}
}
