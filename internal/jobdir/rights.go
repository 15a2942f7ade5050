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
}
