package watch

import (
	"testing"

	"github.com/drover/drover/internal/command/terminal"
)

func TestWhichOutputIsAPrompt(t *testing.T) {
	for _, c := range []struct {
		text            string
		lines, withKeys bool
	}{
		{"user@host:~$ ", true, true},
		{"vm1% ", true, true},
		{"db=# ", true, true},
		{"Do you want to continue? [Y/n] ", true, true},
		{"[sudo] password for tester: ", true, true},
		{"  Enter a value: ", true, true},
		{"Press any key to continue...", true, true},
		{"Colour: ", false, true},
		{"(gdb) ", false, true},
		{"router#", false, true},
		{"? Where?  [Use arrows to move]\n> here\n  there\n", false, true},
		{"", false, false},
		{"Password: \n", false, false},
		{"Building... ", false, false},
		{"Downloading 45%", false, false},
		{"[####    ]", false, false},
	} {
		if got := showsPrompt(c.text, terminal.Modes{}, false); got != c.lines {
			t.Errorf("%q without keys: %t", c.text, got)
		}
		if got := showsPrompt(c.text, terminal.Modes{}, true); got != c.withKeys {
			t.Errorf("%q with keys: %t", c.text, got)
		}
	}
	if !showsPrompt("➜  src git:(main) ✗ ", terminal.Modes{BracketedPaste: true}, true) {
		t.Error("a line editor's prompt is missed")
	}
}
