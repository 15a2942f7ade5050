package proctree

import "strings"

// Arguments returns the words of the command line of pid, which is empty if the process is gone.
// An argument that has a space comes as several.
func Arguments(pid int) []string { return strings.Fields(arguments(pid)) }
