package mcpserver

import (
	"encoding/json"
	"maps"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drover/drover/internal/api/args"
)

// CallerNotes holds what Claude Code's hook knows of each call, by the call's id.
type CallerNotes interface {
	// Read returns the call's _caller, or nil.
	Read(toolUseID string) json.RawMessage
	Remove(toolUseID string)
}

// addCaller puts the hook's note into a call's arguments, in place of any _caller that the model wrote.
// The note stays until forget is called, since a call that asks a question is made twice.
func (s *server) addCaller(params *mcp.CallToolParamsRaw) (forget func()) {
	id, _ := params.Meta["claudecode/toolUseId"].(string)
	if s.Notes == nil || id == "" {
		return func() {}
	}
	caller := s.Notes.Read(id)
	arguments, err := args.Parse(params.Arguments)
	if caller != nil && err == nil { // the daemon refuses bad arguments, and says why
		named := args.Object{}
		maps.Copy(named, arguments)
		named["_caller"] = caller
		params.Arguments, _ = json.Marshal(named) // each member is valid JSON
	}
	return func() { s.Notes.Remove(id) }
}
