package mask

import (
	"encoding/json"
	"fmt"
	"strings"
)

// spellings returns a value as it is, and as programs quote it. Some may be the same.
func spellings(value string) []string {
	if !strings.ContainsFunc(value, func(r rune) bool { return !isUnreserved(r) }) {
		return []string{value} // most tokens need no quoting anywhere
	}
	all := []string{value}
	all = append(all, shellSpellings(value)...)
	all = append(all, jsonSpellings(value)...)
	all = append(all, urlSpellings(value)...)
	// The lines of a key come apart under grep, diff or an echo without quotes.
	for line := range strings.Lines(value) {
		line = strings.TrimSpace(line)
		if line != value && IsOpaque(line) {
			all = append(all, line)
		}
	}
	return all
}

// isUnreserved reports whether no shell, URL or JSON ever quotes a character.
func isUnreserved(r rune) bool { return isAlphanumeric(r) || r == '-' || r == '_' || r == '.' }

func shellSpellings(value string) []string {
	const special = " \"$&'()*;<>?[\\]^`{|}"
	bash := backslashed(value, special+"!,")
	if strings.ContainsAny(value[:1], "#~") {
		bash = `\` + bash
	}
	return []string{
		strings.ReplaceAll(value, "'", `'\''`),  // set -x
		strings.ReplaceAll(value, "'", `'"'"'`), // export -p in dash, and Python's shlex
		backslashed(value, "\"$\\`"),            // declare -p
		bash,                                    // printf %q
		backslashed(value, special+"#"),         // printf %q in zsh
		namedControls(backslashed(value, `\'`)), // any of them, for a value with a control character
	}
}

func jsonSpellings(value string) []string {
	usual := namedControls(backslashed(value, `\"`))
	byGo, _ := json.Marshal(value) // a string cannot fail; Go also escapes <, > and &
	return []string{usual, backslashed(usual, "/"), string(byGo[1 : len(byGo)-1])}
}

// urlSpellings has what the encoders of Go, Python, JavaScript and curl make of a value.
func urlSpellings(value string) []string {
	var all []string
	for _, encoder := range []struct{ format, spared string }{
		{"%%%02X", "~"}, {"%%%02X", "~/"}, {"%%%02X", "~!*'()"}, {"%%%02X", "*"}, {"%%%02x", "~"},
	} {
		var encoded []byte
		for _, c := range []byte(value) {
			if isUnreserved(rune(c)) || strings.IndexByte(encoder.spared, c) >= 0 {
				encoded = append(encoded, c)
			} else {
				encoded = fmt.Appendf(encoded, encoder.format, c)
			}
		}
		all = append(all, string(encoded), strings.ReplaceAll(string(encoded), "%20", "+"))
	}
	return all
}

// backslashed puts a backslash before each of some characters.
func backslashed(value, characters string) string {
	var quoted strings.Builder
	for _, c := range []byte(value) {
		if strings.IndexByte(characters, c) >= 0 {
			quoted.WriteByte('\\')
		}
		quoted.WriteByte(c)
	}
	return quoted.String()
}

func namedControls(value string) string {
	return strings.NewReplacer("\n", `\n`, "\r", `\r`, "\t", `\t`).Replace(value)
}
