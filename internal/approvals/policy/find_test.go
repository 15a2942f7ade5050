package policy

import (
	"slices"
	"testing"
)

func TestFindCommandsSeesThroughShellsAndWrappers(t *testing.T) {
	for script, want := range map[string]bool{
		`rm x`: true, `a && \rm x "$y"`: true, `if a; then "r"m x; fi`: true, "a `rm x`": true, `A=b rm x`: true,
		`sudo -u me env A=b rm x`: true, `bash -lc "sh -c 'rm x'"`: true, `eval rm x`: true, `exec rm x`: true,
		`echo rm x | sh`: true, `sh <<<'rm x'`: true, `find . -exec rm x \;`: true, `{rm,x}`: true, "rm x\n(": true,
		`echo rm x`: false, "cat <<END\nrm x\nEND": false, `find rm x`: false, `git rm x`: false, `# rm x`: false,
	} {
		found := slices.ContainsFunc(FindCommands(script, "").Commands, func(argv []string) bool {
			return len(argv) >= 2 && argv[0] == "rm" && argv[1] == "x"
		})
		if found != want {
			t.Errorf("%q: rm x was found: %t", script, found)
		}
	}
}
