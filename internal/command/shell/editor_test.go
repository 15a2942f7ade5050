package shell

import (
	"strings"
	"testing"
)

func TestEachVariableThatDroverSetsIsOneLine(t *testing.T) {
	var env Env
	env.Unattended("true", false)
	if env.Get(editorVariable) == "" {
		t.Fatal("there is no editor")
	}
	for _, entry := range env {
		if strings.Contains(entry, "\n") {
			t.Errorf("several lines: %q", entry)
		}
	}
}
