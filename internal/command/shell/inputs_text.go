package shell

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/drover/drover/internal/sys/lazyregexp"
)

const (
	// maxScriptBytes is several times the size of nvm.sh.
	maxScriptBytes = 1 << 20
	// maxExpansions bounds the work on one word, whose variables may have many values or name each other.
	maxExpansions = 64

	scriptWord = `((?:"[^"()]*"|'[^']*'|[^\s;&|<>()"'])+)`
)

var (
	// operand finds a word, and the command, test or redirection before it that makes it a file's name.
	operand = lazyregexp.New(`(?:(?:^|[\s;&|({])(\\?\.|source|cat|-[efrs])\s|(<+|>+\|?))\s*` + scriptWord)
	// listsFiles finds a line on which a pattern is one of files, unlike those of `case`.
	listsFiles = lazyregexp.New(`\b(for|source|cat)\s|=\(`)
	anyWord    = lazyregexp.New(scriptWord)
	// reference finds $NAME, ${NAME} or ${NAME:-default}.
	reference = lazyregexp.New(`\$(\w+)|\$\{(\w+)(?::?[-=]([^{}]*))?\}`)
)

// readScriptText finds what no trace shows: redirections, patterns that matched nothing, and the files
// that are read where tracing is off, as in a program that the profile runs.
func (f *finder) readScriptText(script string) {
	for line := range strings.Lines(readScript(script)) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "#") {
			continue
		}
		for _, match := range operand().FindAllStringSubmatch(line, -1) {
			for _, path := range f.expand(match[3]) {
				f.addOperand(cmp.Or(match[1], match[2]), path)
			}
		}
		if !strings.Contains(line, "*") || !listsFiles().MatchString(line) {
			continue
		}
		for _, word := range anyWord().FindAllString(line, -1) {
			for _, path := range f.expand(word) {
				if filepath.IsAbs(path) && isPattern(path) {
					f.add(path)
				}
			}
		}
	}
}

func (f *finder) addOperand(operator, word string) {
	path := f.absolute(word, f.dir)
	switch {
	case operator[0] == '>':
		f.written[path] = true
	case strings.HasPrefix(operator, "<<"):
	case !filepath.IsAbs(word) && !isRegular(path): // it may be no file's name at all, as in (( a < b ))
	case operator == "source" || strings.HasSuffix(operator, "."):
		f.addScript(path)
	default:
		f.add(path)
	}
}

// expand returns what a word may stand for, given the values that its variables have had.
func (f *finder) expand(word string) (results []string) {
	pending := []string{unquote(word)}
	for i := 0; i < min(len(pending), maxExpansions); i++ { //nolint:intrange // the loop adds to pending
		text := pending[i]
		if strings.HasPrefix(text, "~/") {
			text = f.home + text[1:]
		}
		match := reference().FindStringSubmatch(text)
		if match == nil {
			if text != "" && !strings.ContainsAny(text, "$`\n") {
				results = append(results, text)
			}
			continue
		}
		values := f.values[cmp.Or(match[1], match[2])]
		if len(values) == 0 && match[3] != "" {
			values = []string{match[3]}
		}
		for _, value := range values {
			pending = append(pending, strings.Replace(text, match[0], value, 1))
		}
	}
	return results
}

// readScript returns a file's text, or "" if it cannot be a script.
func readScript(path string) string {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 || info.Size() > maxScriptBytes {
		return ""
	}
	text, err := os.ReadFile(path)
	if err != nil || bytes.IndexByte(text, 0) >= 0 {
		return ""
	}
	return string(text)
}
