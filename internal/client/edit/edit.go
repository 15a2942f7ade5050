// Package edit changes single values in a user's JSON5 or TOML file, and leaves
// every other byte, comments included, as it is.
package edit

import (
	"encoding/json"
	"reflect"
	"strings"
)

// Document is a text that is being edited. A path is names, and indexes into lists, joined by dots.
//
// After the first error, of parsing or of an edit, nothing more is read or changed.
type Document interface {
	// Get decodes a value, and reports whether there is one of that type.
	Get(path string, into any) bool
	// Set gives a path a value, and makes what is missing above it.
	Set(path string, value any)
	// Append adds items to a list, which it makes if need be.
	Append(path string, items ...any)
	// Remove removes a value, if it is there, and whatever holds nothing else.
	Remove(path string)
	// HasComments reports whether the text has comments. It may wrongly say yes, but never wrongly no.
	HasComments() bool
	Text() (string, error)
}

// Has reports whether a path has a value.
func Has(d Document, path string) bool { return d.Get(path, new(any)) }

// holds reports whether a path has this value already, however it is spelled.
func holds(d Document, path string, value any) bool {
	var have, want any
	return d.Get(path, &have) && convert(have, &have) && convert(value, &want) && reflect.DeepEqual(have, want)
}

func convert(value, into any) bool {
	text, err := json.Marshal(value)
	return err == nil && json.Unmarshal(text, into) == nil
}

// encode writes a value as JSON. With an empty step it is one line; otherwise its further lines start with margin.
func encode(value any, margin, step string) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if step != "" {
		encoder.SetIndent(margin, step)
	}
	_ = encoder.Encode(value) // the values are strings, numbers and the callers' own structs
	return strings.TrimSuffix(text.String(), "\n")
}

func lineStart(text string, offset int) int { return strings.LastIndexByte(text[:offset], '\n') + 1 }

// lineEnd returns the start of the next line.
func lineEnd(text string, offset int) int {
	if i := strings.IndexByte(text[offset:], '\n'); i >= 0 {
		return offset + i + 1
	}
	return len(text)
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }
