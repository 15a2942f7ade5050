package proctree

import (
	"os"
	"strings"
)

// Environment returns the NAME=value entries that a process was started with.
func Environment(pid int) ([]string, error) {
	raw, err := os.ReadFile(procPath(pid, "environ"))
	return strings.FieldsFunc(string(raw), func(r rune) bool { return r == 0 }), err
}
