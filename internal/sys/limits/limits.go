// Package limits is what a process passes on to its children besides its environment and its descriptors.
//
// Limits are the part that another process can take on: resource limits, priorities and privileges.
// Surroundings, which are namespaces and the root folder, are the part that it cannot.
//
// Both are read from the kernel, and only on Linux. Keepers import this package, so it imports little.
package limits

import (
	"math"
	"math/bits"
	"slices"
	"strconv"
	"syscall"
)

// Limits are those of one process. They are stored with work that starts later, so the JSON names must stay.
type Limits struct {
	// Resources are indexed by Linux's numbers for them.
	Resources [resourceCount]Resource `json:"resources"`

	Nice int `json:"nice,omitempty"`
	// Policy is the scheduling policy. Priority belongs to the real-time ones.
	Policy     int `json:"policy,omitempty"`
	Priority   int `json:"priority,omitempty"`
	IOPriority int `json:"ioPriority,omitempty"`
	// CPUs is nil if the process may use all of them, however many the machine has later.
	CPUs     []int `json:"cpus,omitempty"`
	OOMScore int   `json:"oomScore,omitempty"`

	GID          int          `json:"gid"`
	Groups       []int        `json:"groups,omitempty"`
	NoNewPrivs   bool         `json:"noNewPrivs,omitempty"`
	Capabilities Capabilities `json:"capabilities"`
	// Filters counts its seccomp filters. They cannot be read, and so cannot be given to another process.
	Filters int `json:"filters,omitempty"`
	// Jail cannot be given to another process either. It keeps work that starts later in its caller's surroundings.
	Jail Jail `json:"jail,omitzero"`
}

// Resource is one resource limit.
type Resource struct {
	Soft uint64 `json:"soft"`
	Hard uint64 `json:"hard"`
}

// Capabilities are sets with one bit for each capability.
type Capabilities struct {
	Inheritable uint64 `json:"inheritable,omitempty"`
	Permitted   uint64 `json:"permitted,omitempty"`
	Bounding    uint64 `json:"bounding,omitempty"`
	Ambient     uint64 `json:"ambient,omitempty"`
}

// ForkExec starts a program, as the function of package syscall does.
type ForkExec func(path string, args []string, attributes *syscall.ProcAttr) (pid int, err error)

// Linux's numbers for the resources.
const (
	cpuTime = iota
	fileSize
	dataSize
	stackSize
	coreSize
	residentSize
	processes
	openFiles
	lockedMemory
	addressSpace
	fileLocks
	pendingSignals
	queueBytes
	niceCeiling
	realTimePriority
	realTimeRun
	resourceCount
)

// ulimitFlags has the letter by which bash's ulimit knows each resource.
const ulimitFlags = "tfdscmunlvxiqerR"

const unlimited = math.MaxUint64

// Linux's numbers for scheduling policies, classes of I/O priority, and capabilities.
const (
	policyNormal     = 0
	policyFIFO       = 1
	policyRoundRobin = 2
	policyBatch      = 3
	policyIdle       = 5

	ioClassShift      = 13
	ioClassBestEffort = 2
	ioClassIdle       = 3

	capSetGID      = 6
	capSetPCap     = 8
	capSysNice     = 23
	capSysResource = 24
)

func (l *Limits) has(capability int) bool { return l.Capabilities.Permitted&(1<<capability) != 0 }

// WithOpenFiles returns the limits with another soft limit of open files. See OpenFiles.
func (l *Limits) WithOpenFiles(soft uint64) *Limits {
	changed := *l
	changed.Resources[openFiles].Soft = min(soft, l.Resources[openFiles].Hard)
	return &changed
}

// WithPrivilegesOf returns the limits with the capabilities and the no_new_privs flag of another process.
func (l *Limits) WithPrivilegesOf(other *Limits) *Limits {
	changed := *l
	changed.NoNewPrivs = other.NoNewPrivs
	changed.Capabilities = other.Capabilities
	changed.Filters = other.Filters
	return &changed
}

// FreerThan reports whether a daemon would do better with these limits than with the other ones.
// usualGID is the user's own primary group.
//
// It is a strict order, so two callers never take turns at replacing the daemon. If each is
// restricted in a way that the other is not, the one with the less harmful restriction wins.
func (l *Limits) FreerThan(other *Limits, usualGID int) bool {
	return slices.Compare(l.freedom(usualGID), other.freedom(usualGID)) > 0
}

// freedom has a number for each kind of restriction, the most harmful kind first. More is freer.
// Soft limits do not count, since any process may raise its own.
func (l *Limits) freedom(usualGID int) []uint64 {
	const highestNice, highestOOMScore, usualIOLevel = 19, 1000, 4
	ioClass := l.IOPriority >> ioClassShift
	cpus := uint64(len(l.CPUs))
	if l.CPUs == nil {
		cpus = unlimited
	}
	freedom := []uint64{
		unlimited - uint64(l.Filters),
		oneIf(!l.NoNewPrivs),
		uint64(bits.OnesCount64(l.Capabilities.Permitted)),
		uint64(bits.OnesCount64(l.Capabilities.Bounding)),
		oneIf(l.GID == usualGID), // after newgrp, every file would get the other group
		l.Resources[fileSize].Hard,
		l.Resources[cpuTime].Hard,
		l.Resources[addressSpace].Hard,
		l.Resources[dataSize].Hard,
		oneIf(l.Policy != policyIdle),
		uint64(highestNice - max(l.Nice, 0)),
		l.Resources[processes].Hard,
		l.Resources[openFiles].Hard,
		uint64(len(l.Groups)),
	}
	for _, resource := range l.Resources {
		freedom = append(freedom, resource.Hard)
	}
	// A command can shed the rest by itself, but they hold the daemon and its keepers back.
	return append(freedom,
		cpus,
		oneIf(l.Policy != policyBatch),
		oneIf(ioClass != ioClassIdle),
		oneIf(l.IOPriority <= ioClassBestEffort<<ioClassShift|usualIOLevel),
		uint64(highestOOMScore-max(l.OOMScore, 0)),
	)
}

func oneIf(condition bool) uint64 {
	if condition {
		return 1
	}
	return 0
}

// Shortfalls names the ways in which a child of a process with these limits would differ from the wanted ones.
func (l *Limits) Shortfalls(want *Limits) (names []string) {
	for i, resource := range l.Resources {
		if want.Resources[i].Soft > resource.Hard && !l.has(capSysResource) {
			names = append(names, "ulimit -"+ulimitFlags[i:i+1])
		}
	}
	if want.Nice < l.Nice && !l.mayHaveNice(want.Nice) {
		names = append(names, "nice value of "+strconv.Itoa(l.Nice))
	}
	if !l.mayHavePolicy(want) {
		names = append(names, "scheduling policy")
	}
	if l.NoNewPrivs && !want.NoNewPrivs {
		names = append(names, "no_new_privs flag")
	}
	if l.Filters > want.Filters {
		names = append(names, "seccomp filter")
	}
	if want.Capabilities.Permitted&^l.Capabilities.Permitted != 0 {
		names = append(names, "capabilities")
	}
	if !l.hasGroupsOf(want) && !l.has(capSetGID) {
		names = append(names, "groups")
	}
	return names
}

func (l *Limits) hasGroupsOf(other *Limits) bool {
	return l.GID == other.GID && slices.Equal(l.Groups, other.Groups)
}

func (l *Limits) mayHaveNice(nice int) bool {
	const origin = 20 // RLIMIT_NICE counts down from here
	return l.has(capSysNice) || uint64(origin-nice) <= l.Resources[niceCeiling].Soft
}

func (l *Limits) mayHavePolicy(want *Limits) bool {
	switch {
	case l.Policy == want.Policy || l.has(capSysNice):
		return true
	case want.isRealTime():
		return uint64(want.Priority) <= l.Resources[realTimePriority].Soft
	default:
		return l.Policy != policyIdle || l.mayHaveNice(l.Nice)
	}
}

func (l *Limits) isRealTime() bool { return l.Policy == policyFIFO || l.Policy == policyRoundRobin }
