package httpserver

import (
	"cmp"
	"context"
	"net/http"

	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/rpc"
	"github.com/drover/drover/internal/api/wire"
)

// mcp serves the tools as `drover mcp` does, with the request's headers for its flags.
func (s *server) mcp(w http.ResponseWriter, r *http.Request) {
	request, err := readRequest(w, r)
	if err != nil {
		refuse(w, wire.RefusalOf(err))
		return
	}
	if request.Peer.Bearer == nil {
		request.Caller.Agent = cmp.Or(request.Caller.Agent, "main") // never the operator
	}
	request.Caller.Notices = "" // MCP has no other way to acknowledge them
	token := r.Context().Value(tokenStateKey{}).(*tokenState)
	token.mcp().Serve(w, r, request.Body, localDaemon{s.table, request.Peer, request.Caller})
}

// localDaemon makes the calls of one MCP request. It makes them all as the
// request's agent, never as the operator, so the client is never asked to decide an approval.
type localDaemon struct {
	table  *api.Table
	peer   api.Peer
	caller wire.Caller
}

func (d localDaemon) Call(ctx context.Context, call rpc.Request) (rpc.Reply, error) {
	caller := d.caller
	caller.Conversation = cmp.Or(call.Caller.Conversation, caller.Conversation)
	caller.Client = cmp.Or(call.Caller.Client, caller.Client)
	caller.Sandbox = cmp.Or(call.Caller.Sandbox, caller.Sandbox)
	caller.Codex = cmp.Or(call.Caller.Codex, caller.Codex)
	request := api.Request{Operation: call.Operation, ID: call.ID, Peer: d.peer, Caller: caller, Body: call.Body}
	response := d.table.Invoke(ctx, request, sendNoStream)
	if response.Refusal != nil {
		response.Done(false)
		return rpc.Reply{ConfigDigest: response.ConfigDigest}, response.Refusal
	}
	body, err := encode(response.Result)
	if err != nil || !call.WillConfirm {
		response.Done(err == nil)
		return rpc.Reply{Body: body, Confirm: func(bool) {}}, err
	}
	return rpc.Reply{Body: body, Confirm: response.Done, ConfigDigest: response.ConfigDigest}, nil
}
