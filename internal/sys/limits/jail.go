package limits

import "slices"

// Jail names the ways in which a process is set apart from its machine, such as "network namespace".
// It holds no namespace's identity, so it is the same after a reboot or a container's restart.
// It is empty for a free process, and nil if unknown. The names are stored, so they must stay.
type Jail []string

// Beyond returns the ways in which this jail confines and the other does not. If either is unknown, there are none.
func (j Jail) Beyond(other Jail) []string {
	if other == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(j), func(name string) bool { return slices.Contains(other, name) })
}
