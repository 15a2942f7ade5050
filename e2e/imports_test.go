package e2e

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// Every keeper pays for the initialisers of what it imports, and every host for the Go client's modules.
func TestImportsStayFew(t *testing.T) {
	t.Parallel()
	const (
		module = `github\.com/drover/drover`
		small  = `crashpoint|home|jobdir|keeper/protocol|mask|proctree|self|spool`
		keeper = `golang\.org/x/sys/unix|github\.com/creack/pty|` + module + `/internal/(keeper|keeper/inside|` + small + `)`
		bigStd = `net|net/.*|database/.*|crypto/.*|regexp|log/slog`
	)
	for _, c := range []struct{ pkg, allowed, forbiddenStandard string }{
		{"../internal/keeper", keeper, bigStd},
		{"../internal/keeper/inside", keeper, `os|fmt`},
		{"../internal/entry", keeper + `|` + module + `/(bridge|internal/(entry|shell|watchdog))`, bigStd},
		{"..", `golang\.org/x/sys/unix|` + module + `(/internal/(rpc|version|wire|` + small + `))?`, `database/.*`},
	} {
		listing, err := exec.Command("go", "list", "-deps", "-f", "{{.Standard}} {{.ImportPath}}", c.pkg).Output()
		must(t, err)
		contains(t, string(listing), "golang.org/x/sys/unix")
		allowed, forbidden := regexp.MustCompile(`^false (`+c.allowed+`)$`), regexp.MustCompile(`^true (`+c.forbiddenStandard+`)$`)
		for line := range strings.SplitSeq(strings.TrimSpace(string(listing)), "\n") {
			if forbidden.MatchString(line) || strings.HasPrefix(line, "false") && !allowed.MatchString(line) {
				t.Errorf("%s imports %s", c.pkg, strings.Fields(line)[1])
			}
		}
	}
}
