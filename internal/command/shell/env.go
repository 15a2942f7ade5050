package shell

import (
	"os"
	"slices"
	"strings"
)

// Env is an environment: NAME=value entries.
type Env []string

// Get returns a variable's value, or "".
func (e *Env) Get(name string) string {
	if i := e.index(name); i >= 0 {
		return (*e)[i][len(name)+1:]
	}
	return ""
}

// Set gives a variable a value.
func (e *Env) Set(name, value string) {
	*e = append(slices.DeleteFunc(*e, defines(name)), name+"="+value)
}

// Unset removes a variable.
func (e *Env) Unset(name string) { *e = slices.DeleteFunc(*e, defines(name)) }

// index finds the last entry for name, which is the one that a shell uses.
func (e *Env) index(name string) int {
	matches := defines(name)
	for i, entry := range slices.Backward(*e) {
		if matches(entry) {
			return i
		}
	}
	return -1
}

func defines(name string) func(entry string) bool {
	return func(entry string) bool {
		return len(entry) > len(name) && entry[len(name)] == '=' && strings.HasPrefix(entry, name)
	}
}

// Base returns the base of this process's environment. It is what a caller that sends none gets.
func Base() Env { return new(Env(os.Environ())).Base() }
