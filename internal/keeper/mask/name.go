package mask

import (
	"slices"
	"strings"
	"sync"
	"unicode"
)

// likelihood is how surely a name stands for a secret.
type likelihood int

const (
	never likelihood = iota
	// maybe leaves it to the value: DEPLOY_KEY holds a secret, and PARTITION_KEY a column's name.
	maybe
	surely
	// password is surely, for a value that a person has chosen and that may be short.
	password
)

// The words of names, in upper case.
var (
	// A word counts if it has one of these endings, as PGPASSWORD and AUTHTOKEN do.
	passwordEndings = []string{
		"PASSWORD", "PASSWORDS", "PASSWD", "PASSPHRASE", "PASSCODE", "SSHPASS", "STOREPASS", "KEYPASS",
	}
	secretEndings = []string{"SECRET", "TOKEN", "APIKEY", "ACCESSKEY", "SECRETKEY", "PRIVATEKEY", "AUTHKEY", "MNEMONIC"}
	// These abbreviations have other meanings, except at the end of a longer name such as DB_PASS.
	passwordAbbreviations = []string{"PASS", "PWD", "PW"}
	doubtfulWords         = []string{
		"KEY", "KEYS", "TOKENS", "SECRETS", "PAT", "JWT", "AUTH", "AUTHORIZATION", "BEARER",
		"CREDENTIAL", "CREDENTIALS", "CREDS", "COOKIE", "SALT", "PEPPER", "PASS", "PWD", "PW",
	}
	// keyKinds leave no doubt about a KEY that follows them.
	keyKinds = []string{"API", "ACCESS", "PRIVATE", "ENCRYPTION", "MASTER", "AUTH", "LICENSE", "APP", "ADMIN"}
	// attributes end the name of something that is only about a secret, such as TOKEN_URL.
	attributes = []string{
		"FILE", "PATH", "DIR", "HOME", "SOCK",
		"URL", "URI", "ENDPOINT", "HOST", "DOMAIN", "REGION", "ARN", "ID", "NAME",
		"USER", "USERNAME", "EMAIL", "TYPE", "METHOD", "MODE", "ALGORITHM", "PROVIDER", "BACKEND", "HELPER", "COMMAND",
		"CMD", "OPTS", "PROMPT", "PREFIX", "FIELD", "ISSUER", "AUDIENCE", "SCOPE", "SCOPES", "EXPIRY", "EXPIRATION",
		"TTL", "LENGTH", "POLICY", "FINGERPRINT", "VAR", "COUNT", "LIMIT", "SIZE", "PATTERN", "REGEX",
	}
	// places end a name that usually says where a secret is, such as SECRET_NAMESPACE. The value decides.
	places = []string{"HEADER", "NAMESPACE", "PROJECT", "BUCKET", "TABLE", "COLUMN", "MOUNT", "LOCATION", "SOURCE"}
	// identifiers are keys that look random, and that only tell one thing from another.
	identifiers = []string{"CACHE KEY", "IDEMPOTENCY KEY", "OBJECT KEY"}
)

// likelihoodOf judges a name by its words.
func likelihoodOf(name string) likelihood {
	if !hasTellingLetters(name) {
		return never
	}
	words := nameWords(name)
	if len(words) == 0 || slices.Contains(words, "PUBLIC") && !slices.Contains(words, "SECRET") {
		return never
	}
	last := words[len(words)-1]
	if last == "ID" && slices.Contains(words, "SECRET") { // Vault's is a credential, and AWS's a name
		return maybe
	}
	if slices.Contains(attributes, last) || slices.Contains(identifiers, strings.Join(words, " ")) {
		return never
	}
	if len(words) > 1 && slices.Contains(passwordAbbreviations, last) {
		return password
	}
	likely := never
	for i, word := range words {
		switch {
		case endsInAny(word, passwordEndings) && word == last:
			return password
		case endsInAny(word, passwordEndings), endsInAny(word, secretEndings):
			likely = surely
		case word == "KEY" && i > 0 && slices.Contains(keyKinds, words[i-1]):
			likely = surely
		case slices.Contains(doubtfulWords, word):
			likely = max(likely, maybe)
		}
	}
	if slices.Contains(places, last) {
		return min(likely, maybe)
	}
	return likely
}

// trigrams is a set of three letters each, at five bits a letter in either case.
type trigrams [1 << 15]bool

// tellingLetters has the beginnings of all words that can make a name a secret's.
var tellingLetters *trigrams

var findTellingLetters sync.Once

// hasTellingLetters spares most names the splitting into words, which every command would pay for.
func hasTellingLetters(name string) bool {
	findTellingLetters.Do(func() {
		tellingLetters = new(trigrams)
		for _, word := range slices.Concat(passwordEndings, secretEndings, doubtfulWords) {
			tellingLetters[trigramAt(word, 0)] = true
		}
	})
	for at := range len(name) - 1 {
		if tellingLetters[trigramAt(name, at)] {
			return true
		}
	}
	return false
}

func trigramAt(text string, at int) (trigram int) {
	for i := at; i < at+3; i++ {
		trigram <<= 5
		if i < len(text) && (isUpper(text[i]) || isLower(text[i])) {
			trigram |= int(text[i] & 0x1f)
		}
	}
	return trigram
}

// nameWords splits a name at all that is no letter, and where a capital follows a small letter.
func nameWords(name string) []string {
	var words []string
	for part := range strings.FieldsFuncSeq(name, func(r rune) bool { return !unicode.IsLetter(r) }) {
		for _, word := range humps(part) {
			words = append(words, strings.ToUpper(word))
		}
	}
	return words
}

// humps splits camelCase.
func humps(text string) []string {
	var parts []string
	start := 0
	for i := 1; i < len(text); i++ {
		if isUpper(text[i]) && isLower(text[i-1]) {
			parts = append(parts, text[start:i])
			start = i
		}
	}
	return append(parts, text[start:])
}

func endsInAny(text string, endings []string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(text, ending) })
}
