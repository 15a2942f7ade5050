// Package sandbox confines commands with bubblewrap. It works out a caller's
// rights, which only ever narrow, and turns them into mounts.
package sandbox

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/drover/drover/internal/client/codex"
	"github.com/drover/drover/internal/keeper/jobdir"
)

// Rights are what a command may touch.
type Rights = jobdir.Rights

// Narrow returns what both rights and limits allow, in the workspace of rights.
func Narrow(rights, limits Rights) Rights {
	if !limits.Confined {
		return rights
	}
	limits.Workspace, limits.Codex = rights.Workspace, rights.Codex
	if !rights.Confined {
		return limits
	}
	rights.Unenforceable = cmp.Or(rights.Unenforceable, limits.Unenforceable)
	if rights.CodexProfile != limits.CodexProfile {
		rights.Unenforceable = "only Codex's sandbox can enforce its permission profile, and that cannot be combined " +
			"with drover's; turn off sandbox.mode, or let the profile read all files"
	}
	rights.Protected = union(rights.Protected, limits.Protected)
	rights.HiddenGlobs = union(rights.HiddenGlobs, limits.HiddenGlobs)
	// Only equal names count: a folder below another may be a link to anywhere.
	isOutsideLimits := func(path string) bool { return !slices.Contains(limits.Writable, path) }
	rights.Writable = slices.DeleteFunc(slices.Clone(rights.Writable), isOutsideLimits)
	rights.Hidden = union(rights.Hidden, limits.Hidden)
	rights.Network = rights.Network && limits.Network
	rights.ReadOnly = rights.ReadOnly || limits.ReadOnly
	rights.Declared = rights.Declared || limits.Declared
	return rights
}

// Covers reports whether rights allow all that other does. A caller may control a
// command only if its rights cover the command's, or it could escape its sandbox through that command.
func Covers(rights, other Rights) bool {
	if !rights.Confined || !other.Confined {
		return !rights.Confined
	}
	otherWrites := !other.ReadOnly || len(other.Writable) > 0
	if rights.Unenforceable != "" || rights.CodexProfile != other.CodexProfile {
		return false
	}
	otherReadsMore := !containsAll(other.HiddenGlobs, rights.HiddenGlobs)
	otherWritesMore := otherWrites && !containsAll(other.Protected, rights.Protected)
	if otherReadsMore || otherWritesMore {
		return false
	}
	sameWrites := !rights.ReadOnly && rights.Workspace == other.Workspace && (other.Declared || !rights.Declared)
	return (other.ReadOnly || sameWrites) && (rights.Network || !other.Network) &&
		containsAll(rights.Writable, other.Writable) && containsAll(other.Hidden, rights.Hidden)
}

// CoversWork is Covers for a session or a schedule, which starts commands of its own and so must also be under the
// holder's Codex, if that limits commands.
func CoversWork(rights, other Rights) bool {
	if !Covers(rights, other) {
		return false
	}
	return reflect.DeepEqual(rights.Codex, other.Codex) || !codex.LimitsCommands(rights.Codex)
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func containsAll(list, items []string) bool {
	return !slices.ContainsFunc(items, func(item string) bool { return !slices.Contains(list, item) })
}
