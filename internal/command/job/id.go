package job

// NewID returns an id for a command that needs one before it starts.
func NewID() string { return newID() }
