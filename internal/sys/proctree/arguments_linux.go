package proctree

import "strings"

// Arguments returns the whole command line of pid, which is empty if the process is gone.
func Arguments(pid int) []string {
	text, _ := readAll(procPath(pid, "cmdline"), nil)
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == 0 })
}
