package proctree

import "slices"

// censusLife is how long after a census the numbers of its sessions are trusted: one second. For a stranger to get
// one of them, the session must end and the kernel must go through all its other pids, which takes far longer.
const censusLife = startUnitsPerSecond

// Census lists the processes of a tree at one moment, so that they can be found once the tree's root has died.
type Census struct {
	// TakenAt is in the unit of ID.Start.
	TakenAt  uint64 `json:"takenAt"`
	Members  []ID   `json:"members"`
	Sessions []int  `json:"sessions"`
}

// NewCensus describes members that were read no earlier than takenAt.
func NewCensus(members []Process, takenAt uint64) Census {
	census := Census{TakenAt: takenAt}
	for _, member := range members {
		census.Members = append(census.Members, member.ID)
		census.Sessions = append(census.Sessions, member.Session)
	}
	slices.Sort(census.Sessions)
	census.Sessions = slices.Compact(census.Sessions)
	return census
}

// Survivors is the function Survivors for the members of the census,
// and for the processes that joined one of its sessions within censusLife.
func (c Census) Survivors(session int) ([]Process, error) {
	return findSurvivors(c.known, session)
}

// known returns the processes that are provably the tree's.
func (c Census) known(table []entry) []ID {
	isMember := make(map[ID]bool, len(c.Members))
	for _, id := range c.Members {
		isMember[id] = true
	}
	isOurs := make(map[int]bool, len(c.Sessions))
	for _, session := range c.Sessions {
		isOurs[session] = session > 1
	}
	for _, e := range table {
		if !isMember[e.ID] {
			delete(isOurs, e.PID) // a stranger has the leader's pid, so the session with that number has ended
		}
	}
	known := slices.Clone(c.Members)
	trustedUntil := c.TakenAt + censusLife
	for _, e := range table {
		if isOurs[e.Session] && e.Start <= trustedUntil {
			known = append(known, e.ID)
		}
	}
	return known
}
