package shell

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
)

// ErrCutShort means that the shell did not get to write all of its report.
var ErrCutShort = errors.New("the shell did not reach the end of its start-up files")

// A report is what a capture's shell wrote to ReportPipe. Every field in it ends with a NUL.
//
// It starts with two lists of variables, each ended by an empty field: those after the profile, and those after
// the prompt's hooks or the script. Records of three fields follow, and the last is of the kind "end".
type report struct {
	first, second Env
	records       []record
	complete      bool
}

// A record's kind says what its other fields are:
//
//	function, variable  its name, and the command that defines it
//	alias, value        the name of an alias or variable, and its value
//	option              its name; it applies to the user's functions alone
//	setting             no name, and a command that restores some other state
//	socket              a variable's name, and the path of the socket that it names
//	process             the id of the shell, or of a job that it started
type record struct{ kind, name, text string }

func parseReport(text string) report {
	first, rest, _ := strings.Cut(text, "\x00\x00")
	second, rest, _ := strings.Cut(rest, "\x00\x00")
	r := report{
		first:    strings.Split(first, "\x00"),
		second:   strings.Split(second, "\x00"),
		complete: strings.HasSuffix(rest, "end\x00\x00\x00"),
	}
	for fields := range slices.Chunk(strings.Split(rest, "\x00"), 3) {
		if len(fields) == 3 {
			r.records = append(r.records, record{kind: fields[0], name: fields[1], text: fields[2]})
		}
	}
	return r
}

// Read parses what came through ReportPipe. Call it after stopping every process
// that the start-up files started.
func (c Capture) Read(text string) (*Startup, error) {
	r := parseReport(text)
	if !r.complete {
		return nil, ErrCutShort
	}
	path, err := c.shell()
	if err != nil {
		return nil, err
	}
	s := &Startup{shell: filepath.Base(path)}
	stopped := newLeftovers(r, c.Confined)
	s.readExports(c, r, stopped)
	s.readDefinitions(r, stopped)
	return s, nil
}

func (s *Startup) readExports(c Capture, r report, stopped leftovers) {
	before := byName(c.Env)
	between := byName(r.first)
	after := byName(r.second)
	s.agreed = map[string]bool{}
	for _, entry := range r.second {
		name, _, _ := strings.Cut(entry, "=")
		switch {
		case name == "PATH" || isShellsOwn(name):
		case before[name] == between[name] && entry == before[name]:
			s.agreed[name] = true
		case stopped.namedBy(entry):
		case entry != between[name]:
			s.overrides = append(s.overrides, entry)
		default:
			s.defaults = append(s.defaults, entry)
		}
	}
	for name := range between {
		if after[name] == "" && !isShellsOwn(name) {
			s.unset = append(s.unset, name)
		}
	}

	s.path = filepath.SplitList(r.second.Get("PATH"))
	s.offPath = slices.DeleteFunc(filepath.SplitList(r.first.Get("PATH")), func(dir string) bool {
		return slices.Contains(s.path, dir)
	})
	if c.Source != Profile && after["PATH"] != before["PATH"] {
		s.scriptsPathFor = c.Env.Get("PATH")
	}
}

func (s *Startup) readDefinitions(r report, stopped leftovers) {
	s.aliases = map[string]string{}
	s.functions = map[string]string{}
	exported := byName(r.second)
	values := map[string]string{}
	for _, record := range r.records {
		switch record.kind {
		case "alias":
			s.aliases[record.name] = record.text
		case "function":
			s.functions[record.name] = record.text
			s.functionNames = append(s.functionNames, record.name)
		case "option":
			s.options = append(s.options, record.name)
		case "setting":
			s.settings += record.text
		case "value":
			values[record.name] = record.text
		case "variable":
			entry := record.name + "=" + values[record.name]
			isInEnv := exported[record.name] != "" && !isShellsOwn(record.name)
			if !isInEnv && !changesTheShell(record.name) && !namesTerminal(entry) && !stopped.namedBy(entry) {
				s.variables = append(s.variables, variable{name: record.name, entry: entry, definition: record.text})
			}
		}
	}
}

// isShellsOwn reports whether an exported variable describes the capture's shell, and so is not for a command's.
func isShellsOwn(name string) bool {
	const names = "_ SHLVL PWD OLDPWD PS1 PS4 PROMPT_COMMAND HISTFILE SHELLOPTS BASHOPTS fish_trace DROVER_SHELL_INIT"
	return slices.Contains(strings.Fields(names), name)
}

// changesTheShell reports whether a variable would change what a command's own words do.
func changesTheShell(name string) bool {
	const names = "_ IFS CDPATH GLOBIGNORE EXECIGNORE POSIXLY_CORRECT TMOUT PWD OLDPWD SHLVL PS4 LINES COLUMNS"
	return slices.Contains(strings.Fields(names), name)
}

// byName maps each variable's name to its whole entry, so that an empty value differs from none.
func byName(env Env) map[string]string {
	entries := map[string]string{}
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		entries[name] = entry
	}
	return entries
}
