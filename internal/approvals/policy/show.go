package policy

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/drover/drover/internal/command/shell"
)

// Visible returns a text whole, with an escape for each character that could hide or reorder
// others on a screen. Line breaks stay, and each is followed by indent.
func Visible(text, indent string) string {
	var shown strings.Builder
	for _, r := range text {
		isInvisible := unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
		switch {
		case r == '\n' && indent != "":
			shown.WriteString("\n" + indent)
		case unicode.IsPrint(r) && !isInvisible:
			shown.WriteRune(r)
		default:
			shown.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return shown.String()
}

// Quote returns an argument list as a shell would need it.
func Quote(argv []string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		words[i] = word
		if word == "" || strings.Trim(word, nameCharacters+"-+./:,@%=") != "" {
			words[i] = shell.Quote(word)
		}
	}
	return strings.Join(words, " ")
}
