package acp

import (
	"fmt"
	"testing"
)

func TestPast1024OpenCallsATurnFails(t *testing.T) {
	current := turn{turnState: &turnState{}}
	for n := 1; n <= 1025; n++ {
		if _, err := current.merge(callUpdate{ID: fmt.Sprint(n)}); (err != nil) != (n == 1025) {
			t.Fatalf("call %d gives %v", n, err)
		}
	}
}

func TestPast64MiBOfOneMessageATurnFails(t *testing.T) {
	current := turn{turnState: &turnState{Saying: make([]byte, 64<<20-1, 64<<20)}}
	letter := messageChunk{Content: textBlock("x")}
	if at, past := current.say(letter), current.say(letter); at != nil || past == nil {
		t.Errorf("the last byte gives %v, and one more %v", at, past)
	}
}
