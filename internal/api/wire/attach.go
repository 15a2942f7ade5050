package wire

// AttachStream is the operation that shows a command's terminal on another one.
const AttachStream = "exec.attach"

// Attach is the arguments of exec.attach.
type Attach struct {
	SessionID string `json:"sessionId" required:"true" doc:"The command, which has a terminal."`
}

// Paint is one line of exec.attach. A viewer takes the size, if there is one, and then
// writes Data to its terminal. The last has Result or Refusal. To go on after
// a break, call again: each stream begins with the whole screen.
type Paint[Result any] struct {
	// Cols and Rows are set where a repaint of the whole screen begins: at the
	// start, after a resize, and when the viewer has fallen far behind.
	Cols int `json:"cols,omitempty"`
	Rows int `json:"rows,omitempty"`
	// Data holds no query, since the daemon answers those.
	Data    []byte   `json:"data,omitempty"`
	Result  *Result  `json:"result,omitempty"`
	Refusal *Refusal `json:"refusal,omitempty"`
}
