package jobdir

// Streams says how a command is joined to a caller that waits for it in the
// foreground. The zero value is a command that is read through its log alone.
type Streams struct {
	// Input says that the command reads the caller's own descriptor.
	Input bool `json:"input,omitempty"`
	// Output is how the caller gets the true bytes, which are neither masked nor capped.
	Output Delivery `json:"output,omitempty"`
	// Apart gives standard error a stream of its own.
	Apart bool `json:"apart,omitempty"`
}

// Delivery is a way in which output reaches a caller.
type Delivery string

const (
	// Written means that the keeper writes to the caller's own descriptors.
	Written Delivery = "written"
	// Fetched means that the keeper holds output in memory until the caller fetches it.
	Fetched Delivery = "fetched"
)
