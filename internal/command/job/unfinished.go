package job

import "slices"

// Unfinished returns the commands that still have a process, whether or not they are listed.
func (m *Manager) Unfinished() []*Job {
	return slices.DeleteFunc(m.all(), func(j *Job) bool { return j.Snapshot().Done() })
}
