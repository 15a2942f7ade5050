package shellrules

import (
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/titanous/json5"

	"github.com/drover/drover/internal/client/edit"
)

// readJSON decodes a file of settings, which may have comments. A missing or empty file sets nothing.
func readJSON(path string, into any) error { return read(path, into, json5.Unmarshal) }

func readTOML(path string, into any) error { return read(path, into, toml.Unmarshal) }

func read(path string, into any, unmarshal func([]byte, any) error) error {
	file, err := edit.Read(path)
	if err == nil && !isBlank(file.Text) {
		err = unmarshal([]byte(file.Text), into)
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", path, err)
	}
	return nil
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }
