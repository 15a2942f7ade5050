package terminal

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Key is what to type for one name.
type Key struct {
	Bytes []byte
	Text  bool // a word that names no key, typed as it is
}

// modifiers has xterm's bits: a modified key carries their sum plus one.
type modifiers int

const (
	shift modifiers = 1 << iota
	alt
	ctrl
	desktop // Command, Super or Windows, which no terminal passes on
)

// Single letters take only "-", so that "c++" and "m+n" stay text.
var modifierPrefixes = map[string]modifiers{
	"c-": ctrl, "ctrl-": ctrl, "ctrl+": ctrl, "control-": ctrl, "control+": ctrl,
	"m-": alt, "alt-": alt, "alt+": alt, "meta-": alt, "meta+": alt, "option+": alt,
	"s-": shift, "shift-": shift, "shift+": shift,
	"cmd+": desktop, "command+": desktop, "super+": desktop, "win+": desktop,
}

// EncodeKeys returns xterm's bytes for each name, following the program's modes.
// Names are tmux's or their common aliases, in any case. An unknown key with a
// modifier is an error; any other word is text.
func EncodeKeys(names []string, m Modes) ([]Key, error) {
	keys := make([]Key, len(names))
	for i, name := range names {
		mods, base := cutModifiers(name)
		encoded := encodeKey(base, mods, m)
		if encoded == "" && mods != 0 {
			return nil, fmt.Errorf("cannot send key %.64q: a terminal has no such key; "+
				"use a name such as C-c, M-x or S-Up, or send text as literal", name)
		}
		if caretless, ok := strings.CutPrefix(name, "^"); ok {
			encoded = encodeCaret(caretless, m)
		}
		if encoded == "" {
			keys[i] = Key{Bytes: []byte(name), Text: true}
		} else {
			keys[i] = Key{Bytes: []byte(encoded)}
		}
	}
	return keys, nil
}

func cutModifiers(name string) (mods modifiers, base string) {
	for {
		end := strings.IndexAny(name, "-+") + 1
		mod, ok := modifierPrefixes[strings.ToLower(name[:end])]
		if !ok || end == len(name) {
			return mods, name
		}
		mods, name = mods|mod, name[end:]
	}
}

// encodeCaret encodes a key such as ^C. It accepts less than "C-" does, since text
// such as "^2" and "^end" is common.
func encodeCaret(base string, m Modes) string {
	if len(base) != 1 || base[0] < '?' {
		return ""
	}
	return encodeKey(base, ctrl, m)
}

// encodeKey returns "" for what is not a key.
func encodeKey(base string, mods modifiers, m Modes) string {
	if mods&desktop != 0 {
		return ""
	}
	if named := encodeNamed(strings.ToLower(base), mods, m); named != "" {
		return named
	}
	if mods == 0 || !utf8.ValidString(base) || utf8.RuneCountInString(base) != 1 {
		return ""
	}
	char, _ := utf8.DecodeRuneInString(base)
	switch {
	case mods&ctrl != 0:
		return withAlt(controlCode(char), mods)
	case mods&shift == 0:
		return withAlt(base, mods)
	case unicode.IsLetter(char):
		return withAlt(strings.ToUpper(base), mods)
	}
	return "" // what Shift makes of other characters depends on the keyboard
}

func encodeNamed(name string, mods modifiers, m Modes) string {
	if final, ok := cursorKeys[strings.TrimPrefix(name, "arrow")]; ok {
		return letterKey(final, mods, m.AppCursor)
	}
	if number, ok := numberedKeys[name]; ok {
		if mods == 0 {
			return fmt.Sprintf("\x1b[%d~", number)
		}
		return fmt.Sprintf("\x1b[%d;%d~", number, mods+1)
	}
	switch name {
	case "f1", "f2", "f3", "f4":
		return letterKey('P'+name[1]-'1', mods, true)
	case "enter", "return":
		return withAlt("\r", mods)
	case "escape", "esc":
		return withAlt("\x1b", mods)
	case "tab", "btab", "backtab":
		if name == "tab" && mods&shift == 0 {
			return withAlt("\t", mods)
		}
		return withAlt("\x1b[Z", mods)
	case "space":
		if mods&ctrl != 0 {
			return withAlt("\x00", mods)
		}
		return withAlt(" ", mods)
	case "bspace", "backspace":
		if mods&ctrl != 0 {
			return withAlt("\b", mods)
		}
		return withAlt("\x7f", mods)
	case "kpenter":
		return keypadKey('\r', mods, m)
	}
	if len(name) == 3 && strings.HasPrefix(name, "kp") && name[2] >= '*' && name[2] <= '9' {
		return keypadKey(name[2], mods, m)
	}
	return ""
}

var cursorKeys = map[string]byte{"up": 'A', "down": 'B', "right": 'C', "left": 'D', "home": 'H', "end": 'F'}

var numberedKeys = map[string]int{
	"insert": 2, "ic": 2, "delete": 3, "dc": 3,
	"pageup": 5, "pgup": 5, "ppage": 5, "pagedown": 6, "pgdn": 6, "npage": 6,
	"f5": 15, "f6": 17, "f7": 18, "f8": 19, "f9": 20, "f10": 21, "f11": 23, "f12": 24,
}

func letterKey(final byte, mods modifiers, application bool) string {
	switch {
	case mods != 0:
		return fmt.Sprintf("\x1b[1;%d%c", mods+1, final)
	case application:
		return fmt.Sprintf("\x1bO%c", final)
	}
	return fmt.Sprintf("\x1b[%c", final)
}

func keypadKey(char byte, mods modifiers, m Modes) string {
	switch {
	case !m.AppKeypad:
		return withAlt(string(char), mods)
	case mods == 0:
		return fmt.Sprintf("\x1bO%c", char+0x40)
	}
	return fmt.Sprintf("\x1bO%d%c", mods+1, char+0x40)
}

// controlCode returns what Ctrl makes of a character, or "" if nothing.
func controlCode(char rune) string {
	switch {
	case char >= '@' && char <= '~':
		return string(char & 0x1f)
	case char == ' ' || char == '2':
		return "\x00"
	case char >= '3' && char <= '7':
		return string(char - '3' + 0x1b)
	case char == '/' || char == '-':
		return "\x1f"
	case char == '?' || char == '8':
		return "\x7f"
	}
	return ""
}

func withAlt(encoded string, mods modifiers) string {
	if encoded != "" && mods&alt != 0 {
		return "\x1b" + encoded
	}
	return encoded
}

// Paste returns text as a terminal pastes it: every line break is a carriage
// return. Inside brackets, the characters that could end the paste early (Escape,
// its 8-bit form and Ctrl-C) become their visible symbols.
func Paste(text string, bracketed bool) []byte {
	swaps := []string{"\r\n", "\r", "\n", "\r"}
	if !bracketed {
		return []byte(strings.NewReplacer(swaps...).Replace(text))
	}
	swaps = append(swaps, "\x1b", "␛", "\u009b", "␛[", "\x03", "␃")
	pasted := bytes.NewBufferString("\x1b[200~")
	pasted.WriteString(strings.NewReplacer(swaps...).Replace(text))
	pasted.WriteString("\x1b[201~")
	return pasted.Bytes()
}
