package api

import (
	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/config"
)

// Lineage knows where a sub-agent stands in its tree.
type Lineage interface {
	// Descends reports whether a session is a sub-agent of another, at any depth.
	Descends(key, ancestor sessionkey.Key) bool
	// MaySpawn is false for a sub-agent at the depth limit.
	MaySpawn(sessionkey.Key, config.Hosting) bool
}

// Delegating keeps the operation from a sub-agent at the depth limit. A tool is
// not offered to it, and answers Forbidden; any other operation is refused.
func (o Operation) Delegating() Operation {
	o.delegates = true
	return o
}

// isForbiddenTo reports whether the operation delegates, and the caller is a
// sub-agent at the depth limit.
func (o Operation) isForbiddenTo(call *Call) bool {
	return o.delegates && call.lineage != nil && !call.lineage.MaySpawn(call.Session, call.Settings.Hosting)
}

// forbid returns the outcome of an operation that is forbidden to its caller.
func (o Operation) forbid() (*Answer, error) {
	reason := "a sub-agent at this depth may not use " + o.Name +
		" (agents.defaults.subagents.maxSpawnDepth); do the work yourself"
	if !o.IsTool() {
		return nil, wire.Refuse(wire.Denied, "%s", reason)
	}
	return Forbid(reason), nil
}

// Forbidden is the details of a tool's call that a limit on sub-agents does not allow. It is a result, not a refusal.
type Forbidden struct {
	// Status is always "forbidden".
	Status string `json:"status"`
	Error  string `json:"error"`
}

// Forbid returns the answer that has Forbidden.
func Forbid(reason string) *Answer {
	return &Answer{Text: "Forbidden: " + reason + ".", Details: Forbidden{Status: "forbidden", Error: reason}}
}
