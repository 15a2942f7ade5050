package proctree

import "strings"

// Environment returns the NAME=value entries that a process was started with.
func Environment(pid int) ([]string, error) {
	raw, err := readAll(procPath(pid, "environ"), nil)
	return strings.FieldsFunc(string(raw), func(r rune) bool { return r == 0 }), err
}
