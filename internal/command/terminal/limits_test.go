package terminal

import (
	"strings"
	"testing"
)

func TestAScreenIsDrawnFromTheLast2MiB(t *testing.T) {
	for bytes, partial := range map[int]bool{2 << 20: false, 2<<20 + 1: true} {
		if got := newSession(t, 10, 2).print(strings.Repeat("\r", bytes)).restart().screen(); got.Partial != partial {
			t.Errorf("after %d bytes, partial is %t", bytes, got.Partial)
		}
	}
}
