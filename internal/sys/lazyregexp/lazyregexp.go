// Package lazyregexp compiles a pattern at its first use. Compiled in an
// initialiser, it would slow the start of every drover process.
package lazyregexp

import (
	"regexp"
	"sync"
)

// New returns a function that gives the compiled pattern, which must be valid.
func New(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
