package policy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPastALimitACommandMisses(t *testing.T) {
	c := scene(t)
	for _, name := range []string{"nice", "find"} {
		must(t, os.WriteFile(filepath.Join(c.Dir, "../bin", name), nil, 0o700))
	}
	for last, line := range map[int]func(int) string{
		64 << 10: func(bytes int) string { return "ls " + strings.Repeat("a", bytes-len("ls ")) },
		1000:     func(parts int) string { return strings.Repeat("ls;", parts) },
		16:       func(wrappers int) string { return strings.Repeat("nice ", wrappers) + "ls" },
		64:       func(actions int) string { return "find ." + strings.Repeat(` -exec ls \;`, actions) },
	} {
		for _, n := range []int{last, last + 1} {
			if misses := Check(c.with(line(n)), prefixes(t, "ls", "nice", "find"), nil).Misses(); (len(misses) > 0) != (n > last) {
				t.Errorf("%.20q with %d has the misses %.200v", line(n), n, misses)
			}
		}
	}
}
