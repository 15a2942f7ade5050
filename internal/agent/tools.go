package agent

import "encoding/json"

// The classes of tool. They are OpenClaw's names for what a tool does, by which the configuration allows or denies it.
const (
	Exec      = "exec"
	Read      = "read"
	Write     = "write"
	Edit      = "edit"
	WebFetch  = "web_fetch"
	WebSearch = "web_search"
)

// Class is a class of tool, as each runtime knows it.
type Class struct {
	Name string
	// ACPKinds may stand for it, and ClaudeTools are of it. OpenCode has those names in lower case.
	ACPKinds, ClaudeTools []string
}

// Classes has every class. Of those that share a kind, the likeliest is first.
var Classes = []Class{
	{Exec, []string{"execute"}, ClaudeShells},
	{Read, []string{"read", "search"}, []string{"Read", "Glob", "Grep"}},
	{Edit, []string{"edit", "delete", "move"}, []string{"Edit", "MultiEdit", "NotebookEdit"}},
	{Write, []string{"edit", "delete", "move"}, []string{"Write"}},
	{WebFetch, []string{"fetch"}, []string{"WebFetch"}},
	{WebSearch, []string{"fetch"}, []string{"WebSearch"}},
}

// ClaudeShells are the tools with which Claude Code runs commands.
var ClaudeShells = []string{"Bash", "PowerShell", "Monitor", "REPL"}

// ToolCall is a call of one of the agent's own tools.
type ToolCall struct {
	ID   string
	Name string
	// Class is "" for a tool that is of none.
	Class string
	Input json.RawMessage
	Reach Reach
	// NeedsPerson, if set, is why the agent's own rules want a person to approve the call. No policy answers for one.
	NeedsPerson string
}

// Reach is what a call touches on the host. A confined agent may make only calls whose reach is Known.
type Reach struct {
	Known bool
	// Path is absolute, or empty if it touches no file. Below takes in all that lies under it.
	Path  string
	Below bool
}
