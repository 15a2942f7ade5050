package mcpserver

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drover/drover/internal/rpc"
)

// prepare gives a call its client's folder.
func (s *server) prepare(ctx context.Context, request *mcp.CallToolRequest, call *rpc.Request) error {
	if s.workspace != nil {
		call.Caller.Dir = s.workspace.folder(ctx, request, call.Caller.Dir)
	}
	return nil
}
