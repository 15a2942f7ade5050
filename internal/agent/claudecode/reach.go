package claudecode

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover/drover/claude"
	"github.com/drover/drover/internal/agent"
)

func class(tool string) string {
	for _, class := range agent.Classes {
		if slices.Contains(class.ClaudeTools, tool) {
			return class.Name
		}
	}
	return ""
}

// reach tells what a call touches. The zero value, for a tool that is not listed, means anything.
func reach(call claude.ToolCall) agent.Reach {
	var input map[string]json.RawMessage // a struct would also take File_Path for file_path
	_ = json.Unmarshal(call.Input, &input)
	text := func(name string) (value string) {
		_ = json.Unmarshal(input[name], &value) // the CLI refuses what is not text
		return value
	}
	var found agent.Reach
	switch call.Name {
	case "TodoWrite", "ToolSearch", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "WebFetch", "WebSearch":
		return agent.Reach{Known: true}
	case "Read", "Write", "Edit", "MultiEdit":
		found.Path = text("file_path")
	case "NotebookEdit":
		found.Path = text("notebook_path")
	case "Glob", "Grep":
		pattern := text("pattern")
		leavesFolder := filepath.IsAbs(pattern) || strings.HasPrefix(pattern, "~") || strings.Contains(pattern, "..")
		if call.Name == "Glob" && leavesFolder {
			return found
		}
		found.Path, found.Below = text("path"), true
	default:
		return found
	}
	// The CLI trims a path and expands its ~, so for such a path the file that is
	// judged would not be the one that is used.
	if found.Path != strings.TrimSpace(strings.Trim(found.Path, "\ufeff")) || strings.HasPrefix(found.Path, "~") {
		return found
	}
	if !filepath.IsAbs(found.Path) {
		found.Path = call.Dir + "/" + found.Path
		found.Known = filepath.IsAbs(call.Dir)
		return found
	}
	found.Known = true
	return found
}
