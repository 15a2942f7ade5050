package jobdir

// Rights are what a command may touch, and so the most that it can pass on.
// Package sandbox gives them their meaning. Paths are absolute, and may hold symbolic links.
type Rights struct {
	// Workspace is the folder of the client from which the work descends, if that has one.
	Workspace string `json:"workspace,omitempty"`
	// Confined says that the fields below apply. Without it there is no limit.
	Confined bool `json:"confined,omitempty"`
	// ReadOnly takes away the right to write to the workspace and its repository.
	ReadOnly bool     `json:"readOnly,omitempty"`
	Writable []string `json:"writable,omitempty"`
	Hidden   []string `json:"hidden,omitempty"`
	Network  bool     `json:"network,omitempty"`
	// Declared says that a client's own sandbox is among the limits.
	Declared bool `json:"declared,omitempty"`
	// Protected paths cannot be changed or created, even in a writable folder.
	Protected []string `json:"protected,omitempty"`
	// HiddenGlobs hide the files that match them when a command starts.
	HiddenGlobs []string `json:"hiddenGlobs,omitempty"`
	// CodexProfile, if set, is a permission profile as JSON, which Codex's sandbox enforces in place of drover's.
	CodexProfile string `json:"codexProfile,omitempty"`
	// Unenforceable, if set, says why no sandbox can hold a command to its limits. Then nothing runs.
	Unenforceable string `json:"unenforceable,omitempty"`

	// Codex is set for work that descends from Codex. Its rules and environment policy apply, Confined or not.
	Codex CodexOrigin `json:"codex,omitzero"`
}

// CodexOrigin says where to find the settings of a Codex. They are read anew for each command.
type CodexOrigin struct {
	Program string `json:"program,omitempty"`
	// Home is its CODEX_HOME, and Dir the folder that it works in.
	Home string `json:"home,omitempty"`
	Dir  string `json:"dir,omitempty"`
	// ConfigProfile and Overrides are its flags -p and -c.
	ConfigProfile string   `json:"configProfile,omitempty"`
	Overrides     []string `json:"overrides,omitempty"`
}
