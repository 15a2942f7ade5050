package claude

import (
	"slices"
	"strings"
	"testing"
)

// splitsTools is where the CLI splits a list of tools.
func splitsTools(r rune) bool { return r == ',' || r == ' ' }

// Whatever a user's flags, the CLI gets no prompt, the host keeps its decisions, and what is kept reads the same again.
func FuzzFlags(f *testing.F) {
	for _, seed := range []string{
		"-p|--model|m|--resume=x|--permission-mode|bypassPermissions|--setting-sources=",
		"--allowedTools|Bash, mcp__host__a|mcp__host__*|--disallowed-tools=A,,B|--tools|C|D",
		"--add-dir|/a|/b|--mcp-config|--bare|--plugin-dir=c|--effort|low|--max-turns|+2",
		"--a=1=2|--b|2|--a|--strict-mcp-config|--no-session-persistence|--fork-session|--resume-session-at|u",
		"--dangerously-skip-permissions", "--verbose|word", "--tools", "--allowedTools|mcp__host__a Bash",
	} {
		f.Add(seed)
	}
	host := hostTools{Prefix: "mcp__host__"}
	fixed := Options{}.arguments(flags{}, host)
	fixed = fixed[:len(fixed)-1] // less --setting-sources, which a user may set
	hostsOwn := []string{
		"--bare", "--dangerously-skip-permissions", "--permission-prompt-tool", "--permission-mode", "--output-format", "--input-format",
		"--model", "--resume", "--session-id", "--system-prompt", "--append-system-prompt", "--print", "--allowed-tools",
	}
	f.Fuzz(func(t *testing.T, line string) {
		given := strings.Split(line, "|")
		parsed, err := parseFlags(given)
		if err != nil {
			return
		}
		kept := Options{}.arguments(parsed, host)[len(fixed):]
		for _, arg := range kept {
			name, value, _ := strings.Cut(arg, "=")
			switch {
			case !strings.HasPrefix(name, "--") || name == "--":
				t.Fatalf("%q would be a prompt, in %q", arg, kept)
			case slices.Contains(hostsOwn, name), name == "--setting-sources" && value != "user" && value != "":
				t.Fatalf("%q overrides the host", arg)
			case name == "--allowedTools" && slices.ContainsFunc(strings.FieldsFunc(value, splitsTools), func(tool string) bool { return !host.owns(tool) }):
				t.Fatalf("%q lets a tool run unasked", arg)
			}
		}
		parsed, err = parseFlags(kept)
		if again := (Options{}).arguments(parsed, host)[len(fixed):]; err != nil || !slices.Equal(again, kept) {
			t.Fatalf("%q is read as %q, %v", kept, again, err)
		}
	})
}
