package output

import (
	"strings"
	"testing"
)

func TestEveryClueIsFoundAtEveryOffset(t *testing.T) {
	for clue := range strings.SplitSeq(clueList, "|") {
		for offset := range 3 * stride {
			for _, after := range []int{0, 1, 2 * stride} {
				text := strings.Repeat("_", offset) + strings.ToUpper(clue + " ")[:4] + strings.Repeat("_", after)
				if got := clues().index([]byte(text)); got != offset {
					t.Fatalf("the clue of %q is at %d, not %d", text, got, offset)
				}
			}
		}
	}
	if got := clues().index([]byte(strings.Repeat("an erro_ ", 20))); got != -1 {
		t.Errorf("three bytes of a clue count as one, at %d", got)
	}
}
