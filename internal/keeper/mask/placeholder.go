package mask

import (
	"slices"
	"strings"
)

// A placeholder is a secret's name between these.
const placeholderStart, placeholderEnd = "[masked:", "]"

// Placeholder returns what stands in the place of the secret with a name.
func Placeholder(name string) string {
	return placeholderStart + strings.Map(plain, name) + placeholderEnd
}

// Names returns the names of some secrets, each once.
func Names(secrets []Secret) []string {
	var names []string
	for _, secret := range secrets {
		names = append(names, secret.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// HasPlaceholder reports whether a text has the placeholder of any name.
func HasPlaceholder(text string) bool { return strings.Contains(text, placeholderStart) }

// Recover returns the secrets by which a text differs from its masked form.
func Recover(text, masked string) []Secret {
	var secrets []Secret
	pieces := strings.Split(masked, placeholderStart)
	text = strings.TrimPrefix(text, pieces[0])
	for i, piece := range pieces[1:] {
		name, following, _ := strings.Cut(piece, placeholderEnd)
		length := len(text) - len(following)
		if isLast := i == len(pieces)-2; !isLast {
			least := min(minLength, len(text))
			length = least + strings.Index(text[least:], following)
		}
		if length <= 0 || !strings.HasPrefix(text[length:], following) {
			break
		}
		secrets = append(secrets, Secret{Name: name, Value: []byte(text[:length])})
		text = text[length+len(following):]
	}
	return secrets
}
