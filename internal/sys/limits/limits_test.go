package limits

import (
	"strings"
	"testing"
)

func free() *Limits {
	l := &Limits{}
	for i := range l.Resources {
		l.Resources[i] = Resource{Soft: unlimited, Hard: unlimited}
	}
	l.Resources[niceCeiling] = Resource{}
	l.Groups = []int{10}
	return l
}

func TestARestrictedDaemonYieldsToAFreeCallerAndNeverTheReverse(t *testing.T) {
	cases := []struct {
		shortfall string // empty if a command can shed the restriction
		restrict  func(*Limits)
	}{
		{"ulimit -f", func(l *Limits) { l.Resources[fileSize] = Resource{1, 1} }},
		{"ulimit -c", func(l *Limits) { l.Resources[coreSize] = Resource{} }},
		{"nice value of 5", func(l *Limits) { l.Nice = 5 }},
		{"scheduling policy", func(l *Limits) { l.Policy = policyIdle }},
		{"no_new_privs flag", func(l *Limits) { l.NoNewPrivs = true }},
		{"seccomp filter", func(l *Limits) { l.Filters = 1 }},
		{"groups", func(l *Limits) { l.Groups = nil }},
		{"groups", func(l *Limits) { l.GID, l.Groups = 10, []int{0, 10} }},
		{"", func(l *Limits) { l.CPUs = []int{0} }},
		{"", func(l *Limits) { l.IOPriority = ioClassIdle << ioClassShift }},
		{"", func(l *Limits) { l.OOMScore = 900 }},
	}
	var earlier []*Limits
	for i, c := range cases {
		restricted := free()
		c.restrict(restricted)
		if !free().FreerThan(restricted, 0) || restricted.FreerThan(free(), 0) {
			t.Errorf("case %d is not ranked below a free process", i)
		}
		if got := strings.Join(restricted.Shortfalls(free()), ", "); got != c.shortfall {
			t.Errorf("case %d falls short in %q, want %q", i, got, c.shortfall)
		}
		for j, other := range earlier {
			if restricted.FreerThan(other, 0) && other.FreerThan(restricted, 0) {
				t.Errorf("cases %d and %d would replace each other", i, j)
			}
		}
		earlier = append(earlier, restricted)
	}
}

func TestASoftLimitOrAHighPriorityReplacesNoDaemon(t *testing.T) {
	daemon, caller := free(), free()
	daemon.Resources[openFiles].Soft = 1024
	caller.Nice = -5
	if caller.FreerThan(daemon, 0) {
		t.Error("the caller would replace the daemon")
	}
}
