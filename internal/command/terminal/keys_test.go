package terminal

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
)

func TestKeys(t *testing.T) {
	for modes, cases := range map[Modes]map[string]string{
		{}: {
			"Enter": "\r", "RETURN": "\r", "tab": "\t", "BTab": "\x1b[Z", "shift+Tab": "\x1b[Z",
			"Esc": "\x1b", "Space": " ", "BSpace": "\x7f", "Backspace": "\x7f", "C-BSpace": "\b",
			"Up": "\x1b[A", "ArrowDown": "\x1b[B", "Home": "\x1b[H", "End": "\x1b[F",
			"PageUp": "\x1b[5~", "NPage": "\x1b[6~", "Insert": "\x1b[2~", "Delete": "\x1b[3~",
			"F1": "\x1bOP", "f4": "\x1bOS", "F5": "\x1b[15~", "F12": "\x1b[24~", "KP7": "7", "KPEnter": "\r",
			"C-c": "\x03", "c-C": "\x03", "ctrl+c": "\x03", "Ctrl-C": "\x03", "^C": "\x03", "^d": "\x04",
			"^[": "\x1b", "^?": "\x7f", "^^": "\x1e", "C-\\": "\x1c", "C-Space": "\x00", "C--": "\x1f", "C-/": "\x1f",
			"M-x": "\x1bx", "M-X": "\x1bX", "M-é": "\x1bé", "alt++": "\x1b+", "C-M-a": "\x1b\x01", "M-Enter": "\x1b\r",
			"S-a": "A", "S-Up": "\x1b[1;2A", "ctrl+shift+Left": "\x1b[1;6D", "M-Delete": "\x1b[3;3~",
			"C-F1": "\x1b[1;5P", "C-M-S-F9": "\x1b[20;8~",
		},
		{AppCursor: true}: {"Up": "\x1bOA", "End": "\x1bOF", "C-Up": "\x1b[1;5A", "KP0": "0"},
		{AppKeypad: true}: {"Up": "\x1b[A", "KP0": "\x1bOp", "KP9": "\x1bOy", "KP-": "\x1bOm", "KPEnter": "\x1bOM"},
	} {
		for name, want := range cases {
			keys, err := EncodeKeys([]string{name}, modes)
			if err != nil || string(keys[0].Bytes) != want || keys[0].Text {
				t.Errorf("%s under %+v: got %+v, %v; want %q", name, modes, keys, err, want)
			}
		}
	}
}

func TestWordsAreText(t *testing.T) {
	words := []string{"", "j", "-", "+", "a-b", "c++", "x+y", "m+n", ":wq", "^", "^2", "^end", "C-", "F13", "ls -l", "arrow", "日本"}
	keys, err := EncodeKeys(words, Modes{})
	if err != nil {
		t.Fatal(err)
	}
	for i, word := range words {
		if string(keys[i].Bytes) != word || !keys[i].Text {
			t.Errorf("%q became %+v", word, keys[i])
		}
	}
}

func TestUnknownModifiedKeyIsRefusedByName(t *testing.T) {
	for _, name := range []string{"C-Foo", "ctrl+nope", "M-F13", "C-1", "C-é", "S-1", "cmd+c", "C-M-"} {
		keys, err := EncodeKeys([]string{"Enter", name}, Modes{})
		if keys != nil || err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v, %v", name, keys, err)
		}
	}
}

func TestPaste(t *testing.T) {
	if got, want := string(Paste("a\r\nb\n\tc\x1b", false)), "a\rb\r\tc\x1b"; got != want {
		t.Errorf("plain: got %q, want %q", got, want)
	}
	if got, want := string(Paste("a\n\x1b[201~b", true)), "\x1b[200~a\r␛[201~b\x1b[201~"; got != want {
		t.Errorf("bracketed: got %q, want %q", got, want)
	}
}

func FuzzKeys(f *testing.F) {
	for _, seed := range []string{"C-M-x", "c++", "^", "^[", "KP5", "ctrl+\xff", "\x1b[20\x1b[201~1~"} {
		f.Add(seed, true, false)
	}
	f.Fuzz(func(t *testing.T, name string, cursor, keypad bool) {
		modes := Modes{AppCursor: cursor, AppKeypad: keypad}
		keys, err := EncodeKeys([]string{name}, modes)
		switch {
		case err != nil:
			if !strings.ContainsAny(name, "-+") {
				t.Errorf("refused a word without a modifier: %v", err)
			}
		case keys[0].Text:
			if string(keys[0].Bytes) != name {
				t.Errorf("text %q became %q", name, keys[0].Bytes)
			}
		case len(keys[0].Bytes) == 0 || len(keys[0].Bytes) > len("\x1b[24;8~"):
			t.Errorf("key %q became %q", name, keys[0].Bytes)
		}
		short, shortErr := EncodeKeys([]string{"C-M-" + name}, modes)
		long, longErr := EncodeKeys([]string{"ALT+control-" + name}, modes)
		if !reflect.DeepEqual(short, long) || shortErr == nil && short[0].Bytes[0] != esc {
			t.Errorf("with Ctrl and Alt, %q is %v, %v or %v, %v", name, short, shortErr, long, longErr)
		}
		if pasted := Paste(name, true); bytes.Count(pasted, []byte{esc}) != 2 || bytes.ContainsAny(pasted, "\n\x03\u009b") {
			t.Errorf("%q can close its bracket", pasted)
		}
	})
}
