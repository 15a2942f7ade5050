package limits

import "syscall"

// Of returns nil: macOS does not tell one process the limits of another.
func Of(int) (*Limits, error) { return nil, nil } //nolint:nilnil // nil limits are those of the daemon

// Apart returns nothing: macOS has no namespaces.
func Apart(int) ([]string, error) { return nil, nil }

// Loosen does nothing, since commands inherit the daemon's limits here.
func Loosen() {}

// Starter starts programs, which have this process's limits.
type Starter struct{}

// NewStarter returns a Starter.
func NewStarter() (*Starter, error) { return &Starter{}, nil }

// For returns syscall.ForkExec.
func (*Starter) For(*Limits) ForkExec { return syscall.ForkExec }
