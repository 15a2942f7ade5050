// Package terminal is the terminal that a pty command talks to: its keys, modes,
// screen and answers to queries. All of it is computed from the command's raw
// log, so a restarted daemon arrives at the same state.
package terminal

import (
	"sync"

	"github.com/drover/drover/internal/spool"
)

// Size says that the terminal had this size from this byte of the log on.
type Size struct {
	Offset     int64
	Cols, Rows int
}

// Terminal caches what is known of one command's log. Each call takes a view of
// that same log. It is safe for concurrent use.
type Terminal struct {
	mu    sync.Mutex
	modes scanner
}

// New returns a Terminal that has read nothing yet.
func New() *Terminal { return new(Terminal) }

// Modes returns the modes at the end of the log. It reads only new bytes.
func (t *Terminal) Modes(log *spool.Log) (Modes, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	err := t.modes.scan(log, log.Size(), nil)
	return t.modes.modes.public(), err
}
