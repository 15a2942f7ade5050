// Package sandbox confines commands with bubblewrap. It works out a caller's
// rights, which only ever narrow, and turns them into mounts.
package sandbox

import (
	"slices"

	"github.com/drover/drover/internal/jobdir"
)

// Rights are what a command may touch.
type Rights = jobdir.Rights

// Narrow returns what both rights and limits allow, in the workspace of rights.
func Narrow(rights, limits Rights) Rights {
	if !limits.Confined {
		return rights
	}
	if limits.Workspace = rights.Workspace; !rights.Confined {
		return limits
	}
	// Only equal names count: a folder below another may be a link to anywhere.
	rights.Writable = slices.DeleteFunc(slices.Clone(rights.Writable), func(path string) bool { return !slices.Contains(limits.Writable, path) })
	rights.Hidden = slices.Compact(slices.Sorted(slices.Values(slices.Concat(rights.Hidden, limits.Hidden))))
	rights.Network = rights.Network && limits.Network
	rights.ReadOnly = rights.ReadOnly || limits.ReadOnly
	rights.Declared = rights.Declared || limits.Declared
	return rights
}

// Covers reports whether rights allow all that other does. Only then may their
// holder give orders to something that has other.
func Covers(rights, other Rights) bool {
	if !rights.Confined || !other.Confined {
		return !rights.Confined
	}
	sameWrites := !rights.ReadOnly && rights.Workspace == other.Workspace && (other.Declared || !rights.Declared)
	return (other.ReadOnly || sameWrites) && (rights.Network || !other.Network) &&
		containsAll(rights.Writable, other.Writable) && containsAll(other.Hidden, rights.Hidden)
}

func containsAll(list, items []string) bool {
	return !slices.ContainsFunc(items, func(item string) bool { return !slices.Contains(list, item) })
}
