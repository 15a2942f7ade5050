package config

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// unknown deals with a key that the table does not have below parent. It is
// ignored, unless it looks like an attempt at one that the table has.
func (r *reader) unknown(parent string, m member) error {
	if m.name == "$schema" {
		return nil
	}
	if !slices.Contains(foreignKeys(parent), m.name) {
		if name := r.resembling(parent, m.name); name != "" {
			return m.errorf("is not a setting; did you mean %s?", strings.TrimSuffix(m.path, m.name)+name)
		}
		if err := r.misplaced(m); err != nil {
			return err
		}
	}
	r.ignore(m)
	return nil
}

// resembling returns the name below parent that is closest to written, if one is close.
func (r *reader) resembling(parent, written string) (closest string) {
	if strings.Contains(written, ".") {
		return "" // a path, not a name
	}
	written = fold(written)
	best := 0
	for _, k := range r.config.keys {
		if k.decoy || k.parent() != parent {
			continue
		}
		for _, name := range k.names() {
			known := fold(name)
			// As in timeout for timeoutSec, or denyList for deny.
			shorter := min(len(written), len(known))
			if !mistyped(written, known) && (shorter < 4 || written[:shorter] != known[:shorter]) {
				continue
			}
			if distance := levenshtein.ComputeDistance(written, known); closest == "" || distance < best {
				closest, best = name, distance
			}
		}
	}
	return closest
}

// misplaced refuses m if it, or anything in it, belongs at another level.
func (r *reader) misplaced(m member) error {
	if first, _, dotted := strings.Cut(m.name, "."); dotted && r.likelyPaths(first) != nil {
		return m.errorf("is written as one key; nest it, as in {tools: {exec: {...}}}")
	}
	if paths := r.likelyPaths(m.name); paths != nil {
		return m.errorf("is at the wrong level; did you mean %s?", strings.Join(paths, " or "))
	}
	for _, child := range m.children() {
		if err := r.misplaced(child); err != nil {
			return err
		}
	}
	return nil
}

// likelyPaths returns the full paths of the keys, at any level, that written may mean.
func (r *reader) likelyPaths(written string) []string {
	written = fold(written)
	if written == "model" || written == "runtime" { // common words, and no restriction
		return nil
	}
	var paths []string
	for _, k := range r.config.keys {
		for _, name := range k.names() {
			// A typo at another level needs more evidence: a long name and the same first letter.
			// Otherwise "model" would be taken for "mode", and "provider" for "byProvider".
			known := fold(name)
			isTypo := len(known) > 5 && strings.HasPrefix(written, known[:1]) && mistyped(written, known)
			if !k.decoy && (written == known || isTypo) {
				paths = append(paths, strings.Replace(join(k.parent(), name), "*", "<id>", 1))
			}
		}
	}
	return paths
}

// fold drops the differences between timeoutSec, timeout_sec and Timeout-Sec.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

// mistyped reports whether written is a typo of known: one wrong letter, two
// in a long name, or a pair of letters swapped.
func mistyped(written, known string) bool {
	if len(written) > 2*len(known) {
		return false
	}
	distance := levenshtein.ComputeDistance(written, known)
	if distance != 2 {
		return distance < 2
	}
	a, b := []byte(written), []byte(known)
	slices.Sort(a)
	slices.Sort(b)
	return len(known) >= 8 || slices.Equal(a, b)
}
