package keeper

import (
	"slices"

	"github.com/drover/drover/internal/jobdir"
)

const (
	// rememberedCalls is far above the calls that one command has in flight.
	rememberedCalls = 256
	// storedCalls is as many as fit in the stored state.
	storedCalls = 8
)

// calls remembers requests by id, so that a client that lost its daemon can ask
// again and nothing is typed or signalled twice.
type calls struct {
	pending  []string
	answered []jobdir.Reply // oldest first
	unsent   []jobdir.Reply
}

// begin reports whether a call is new. A repeat gets the first one's reply.
func (c *calls) begin(call string) bool {
	if call == "" {
		return true
	}
	if i := slices.IndexFunc(c.answered, func(r jobdir.Reply) bool { return r.Call == call }); i >= 0 {
		c.unsent = append(c.unsent, c.answered[i])
		return false
	}
	if slices.Contains(c.pending, call) {
		return false
	}
	c.pending = append(c.pending, call)
	return true
}

func (c *calls) end(call string, written int, err error) {
	if call == "" {
		return
	}
	reply := jobdir.Reply{Call: call, Written: written}
	if err != nil {
		reply.Error = err.Error()
	}
	c.pending = slices.DeleteFunc(c.pending, func(other string) bool { return other == call })
	c.answered = append(newest(c.answered, rememberedCalls-1), reply)
	c.unsent = append(c.unsent, reply)
}

func (c *calls) takeUnsent() []jobdir.Reply {
	unsent := c.unsent
	c.unsent = nil
	return unsent
}

func (c *calls) latest() []jobdir.Reply { return newest(c.answered, storedCalls) }

func newest[T any](items []T, n int) []T { return items[max(0, len(items)-n):] }
