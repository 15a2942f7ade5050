package output

import (
	"strings"
	"testing"
)

func TestLimitsOfASearch(t *testing.T) {
	grep := func(raw string, context int) string {
		page, _, err := Grep(t.Context(), inMemory(raw), re("found"), context, PageRequest{Budget: roomy})
		checkText(t, page.Text, roomy, err)
		return page.Text
	}
	for name, c := range map[string]struct {
		last    int
		reaches func(int) bool
	}{
		"lines of context": {1000, func(n int) bool {
			return strings.Contains(grep("first"+strings.Repeat("\n", n)+"found\n", n), "first")
		}},
		"characters of a line": {2000, func(n int) bool {
			line := "found" + strings.Repeat("x", n-len("found"))
			return strings.Contains(grep(line+"\n", 0), line)
		}},
		"bytes back into earlier reads": {8 << 10, func(n int) bool {
			m, earlier := NewMatcher(re("(?s)<.*>"), 0, ""), "<"+strings.Repeat("\n", n-1)
			return !advance(t, m, inMemory(earlier)) && advance(t, m, inMemory(earlier+">\n"))
		}},
	} {
		if at, past := c.reaches(c.last), c.reaches(c.last+1); !at || past {
			t.Errorf("it reaches %d %s: %t, and one more: %t", c.last, name, at, past)
		}
	}
}
