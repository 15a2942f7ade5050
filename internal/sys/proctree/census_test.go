package proctree

import (
	"slices"
	"testing"
)

func TestACensusVouchesOnlyForItsOwnProcesses(t *testing.T) {
	const takenAt = 1000
	const life = censusLife
	process := func(pid, session int, start uint64) Process {
		return Process{ID: ID{PID: pid, Start: start}, Parent: 1, Session: session}
	}
	shell, detached := process(10, 10, 900), process(20, 20, 950)
	census := NewCensus([]Process{shell, detached}, takenAt)

	for name, c := range map[string]struct {
		alive []Process
		want  []int
	}{
		"a detached member":                  {[]Process{detached}, []int{20}},
		"a late child in a member's session": {[]Process{detached, process(21, 20, takenAt+9*life)}, []int{20, 21}},
		"a child born just after the census": {[]Process{process(11, 10, takenAt+life)}, []int{11}},
		"a later session with the number":    {[]Process{process(11, 10, takenAt+life+1)}, nil},
		"a stranger with the leader's pid":   {[]Process{process(10, 10, takenAt+1), process(11, 10, takenAt+2)}, nil},
		"a stranger of the same age":         {[]Process{process(30, 30, 950)}, nil},
	} {
		var table []entry
		for _, p := range c.alive {
			table = append(table, entry{Process: p})
		}
		var got []int
		for _, p := range survivors(table, census.known(table), 0, 99, 99) {
			got = append(got, p.PID)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: the survivors are %v, want %v", name, got, c.want)
		}
	}
}
