package shell

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover/drover/internal/sys/lazyregexp"
)

// What the commands of a trace do with the paths among their words. Any other command may read an absolute one.
var (
	sourcing = strings.Fields(". source")
	reading  = strings.Fields("cat head tail grep sed awk cut jq")
	listing  = strings.Fields("ls find run-parts")
	writing  = strings.Fields("touch mkdir rm mv tee chmod mktemp")
	ignoring = strings.Fields("echo printf print alias complete compdef zstyle case for string contains set")
	// prefixes and separators are the words after which a command starts.
	prefixes   = strings.Fields("builtin command if elif while until then do ! { and or not")
	separators = strings.Fields("&& || | ;")
)

var (
	// tracedWord finds a word with its quotes.
	tracedWord = lazyregexp.New(`(?:'[^']*'|"[^"]*"|\\.|[^\s'"\\])+`)
	quotedPart = lazyregexp.New(`'[^']*'|"[^"]*"|\\.`)
	fishPrefix = lazyregexp.New(`^-*> `)
	fileTest   = lazyregexp.New(`^-[defrsx]$`)
	assigning  = lazyregexp.New(`^\w+=`)
)

// readTrace takes the lines that a shell wrote to TracePipe. Those of fish are an arrow and a command.
// The others have four fields between tabs: plus signs, the current folder, the current script and a command.
func (f *finder) readTrace(trace string) {
	seenLines := map[string]bool{}
	seenScripts := map[string]bool{}
	for line := range strings.Lines(trace) {
		if seenLines[line] {
			continue
		}
		seenLines[line] = true
		if arrow := fishPrefix().FindString(line); arrow != "" {
			f.readCommands(line[len(arrow):], f.dir)
			continue
		}
		fields := strings.SplitN(line, "\t", 4)
		if len(fields) < 4 || !strings.HasPrefix(line, "+") {
			continue // it is the rest of a word with a newline in it
		}
		if script := fields[2]; filepath.IsAbs(script) && !seenScripts[script] && isRegular(script) {
			seenScripts[script] = true
			f.addSourced(script)
		}
		f.readCommands(fields[3], fields[1])
	}
}

func (f *finder) readCommands(line, dir string) {
	var words []string
	for _, word := range tracedWord().FindAllString(line, -1) {
		switch {
		case slices.Contains(separators, word):
			f.readCommand(words, dir)
			words = nil
		case assigning().MatchString(word):
			f.noteValue(unquote(word))
		case len(words) > 0 || !slices.Contains(prefixes, word):
			words = append(words, unquote(word))
		}
	}
	f.readCommand(words, dir)
}

func (f *finder) readCommand(words []string, dir string) {
	if len(words) == 0 {
		return
	}
	verb := filepath.Base(words[0])
	if verb == "set" && len(words) > 2 { // fish's assignment
		f.noteValue(words[len(words)-2] + "=" + words[len(words)-1])
	}
	if slices.Contains(ignoring, verb) {
		return
	}
	if strings.Contains(words[0], "/") && !strings.Contains(words[0], "$") {
		f.addScript(f.absolute(words[0], dir))
	}
	for i, word := range words[1:] {
		previous := words[i]
		path := f.absolute(word, dir)
		switch {
		case word == "" || word[0] == '-' || strings.Contains(word, ":/") || strings.Contains(word, "$"):
		case slices.Contains(writing, verb) || strings.HasSuffix(previous, ">"):
			f.written[path] = true
		case slices.Contains(sourcing, verb) && i == 0:
			f.addSourced(path)
		case fileTest().MatchString(previous) && slices.Contains([]string{"[", "[[", "test"}, verb):
			f.add(path)
		case verb == "[[" || verb == "[": // it compares texts
		case slices.Contains(listing, verb) && filepath.IsAbs(word):
			f.add(path + "/*")
		case filepath.IsAbs(word) || strings.HasPrefix(word, "~/") || verb == "cat":
			f.add(path)
		case slices.Contains(reading, verb) && isRegular(path):
			f.add(path)
		}
	}
}

func (f *finder) absolute(path, dir string) string {
	if rest, isInHome := strings.CutPrefix(path, "~/"); isInHome {
		return filepath.Join(f.home, rest)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func unquote(word string) string {
	return quotedPart().ReplaceAllStringFunc(word, func(part string) string {
		if part[0] == '\\' {
			return part[1:]
		}
		return part[1 : len(part)-1]
	})
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
