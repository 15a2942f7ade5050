package mcpserver

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drover/drover/internal/api/rpc"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/client/shellrules"
)

// prepare gives a call its client's folder, and refuses it if the client's own shell would not run it.
func (s *server) prepare(ctx context.Context, request *mcp.CallToolRequest, call *rpc.Request) (err error) {
	if s.workspace != nil {
		call.Caller.Dir = s.workspace.folder(ctx, request, call.Caller.Dir)
	}
	if s.Rules == "" || !wire.IsTool(call.Operation) {
		return nil
	}
	guard := shellrules.Guard{Client: s.Rules, Home: s.Home, Env: call.Caller.Env, Dir: call.Caller.Dir}
	call.Body, err = guard.Check(ctx, call.Operation, call.Body)
	return err
}
