package api

import (
	"context"
	"slices"

	"github.com/drover/drover/internal/config"
)

// Handler carries out an operation. A tool's result is an *Answer, and only a stream uses send.
type Handler[In any] func(ctx context.Context, call *Call, in In, send func(item any) error) (any, error)

// Route puts a handler before that of an operation, which wrap is given. In is the type of its arguments.
func Route[In any](t *Table, name string, wrap func(here Handler[In]) Handler[In]) {
	operation := &t.operations[slices.IndexFunc(t.operations, func(o Operation) bool { return o.Name == name })]
	operation.handle = decoding(name, wrap(operation.typed.(Handler[In])))
}

// Hide leaves an argument out of what models are told of the tools.
func (t *Table) Hide(argument string) {
	for i, operation := range t.operations {
		if operation.IsTool() {
			t.operations[i].describe = func(settings config.Settings) ToolInfo {
				info := operation.describe(settings)
				info.Without = append(info.Without, argument)
				return info
			}
		}
	}
}

// Branch returns a copy of the call for one of several handlers that run at once.
// settle says whether that handler's answer has become a part of the reply.
func (c *Call) Branch() (branch *Call, settle func(used bool)) {
	branch = new(*c)
	branch.afterReply = nil
	branch.wantsReceipt = false
	return branch, func(used bool) {
		if used {
			c.afterReply = append(c.afterReply, branch.afterReply...)
			c.wantsReceipt = c.wantsReceipt || branch.wantsReceipt
		} else {
			branch.replied(false)
		}
	}
}
