package mcpserver

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api/rpc"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/approvals"
	"github.com/drover/drover/internal/approvals/policy"
)

const (
	// roundTripVersion is the first protocol in which a server asks by answering, and is then called again.
	roundTripVersion = "2026-07-28"
	dialogName       = "approval"
	// elsewhereInterval is how often an open dialog is checked against an answer from elsewhere.
	elsewhereInterval = time.Second
)

func canElicit(request *mcp.CallToolRequest) bool {
	client := request.ClientCapabilities()
	return client != nil && client.Elicitation != nil && (client.Elicitation.Form != nil || client.Elicitation.URL == nil)
}

// callEliciting makes a call of exec, and has the client ask its user if that needs approval.
// It returns either the daemon's reply, or a result that makes the client ask and call again.
func (s *server) callEliciting(ctx context.Context, request *mcp.CallToolRequest, call rpc.Request) (rpc.Reply, *mcp.CallToolResult, error) {
	var approvalID string
	var answer *mcp.ElicitResult
	if state := request.Params.RequestState; state != "" {
		call.ID, approvalID, _ = strings.Cut(state, " ")
		answer, _ = request.Params.InputResponses[dialogName].(*mcp.ElicitResult)
	} else {
		call.ID = rand.Text()
		first := call
		first.Caller.Asks = wire.Elicitation
		reply, err := s.Daemon.Call(ctx, first)
		if approvalID = pendingID(reply); err != nil || approvalID == "" {
			return reply, nil, err
		}
		approval := s.waiting(ctx, call.Caller, approvalID)
		if approval == nil || !s.isPersons(ctx) {
			return reply, nil, nil
		}
		reply.Confirm(false)
		if request.ProtocolVersion() >= roundTripVersion {
			return rpc.Reply{}, &mcp.CallToolResult{
				InputRequests: mcp.InputRequestMap{dialogName: dialog(*approval)}, RequestState: call.ID + " " + approvalID,
			}, nil
		}
		answer = s.elicit(ctx, request.Session, call.Caller, *approval)
	}
	if decision := decisionOf(answer); decision != "" && s.waiting(ctx, call.Caller, approvalID) != nil {
		body, _ := json.Marshal(wire.Resolution{ID: approvalID, Decision: string(decision)})
		// The person is the operator. If that fails or another answer came first, the repeat says how things stand.
		_, _ = s.Daemon.Call(ctx, rpc.Request{Operation: wire.ResolveApproval, Caller: wire.Caller{Client: wire.Elicitation}, Body: body})
	}
	reply, err := s.Daemon.Call(ctx, call)
	return reply, nil, err
}

// isPersons reports whether this client's user may decide. One that runs under a keeper may not.
func (s *server) isPersons(ctx context.Context) bool {
	_, err := s.Daemon.Call(ctx, rpc.Request{Operation: wire.ListRulings, Body: []byte(`{"limit":1}`)})
	return err == nil
}

func pendingID(reply rpc.Reply) string {
	if !bytes.Contains(reply.Body, []byte(drover.ApprovalPending)) { // spares most replies a second decoding
		return ""
	}
	var answer wire.Answer[struct {
		ID string `json:"approvalId"`
	}]
	_ = json.Unmarshal(reply.Body, &answer) // then it is not pending
	return answer.Details.ID
}

// waiting returns a command of this caller's that still waits for a person, or nil.
func (s *server) waiting(ctx context.Context, caller wire.Caller, id string) *drover.Approval {
	if id == "" {
		return nil
	}
	var list wire.Approvals[drover.Approval]
	reply, err := s.Daemon.Call(ctx, rpc.Request{Operation: wire.ListApprovals, Caller: caller})
	if err != nil || json.Unmarshal(reply.Body, &list) != nil {
		return nil
	}
	if i := slices.IndexFunc(list.Approvals, func(a drover.Approval) bool { return a.ID == id && a.Kind == approvals.KindExec }); i >= 0 {
		return &list.Approvals[i]
	}
	return nil
}

// elicit shows the dialog until it is answered, or the approval has ended in another way.
func (s *server) elicit(ctx context.Context, session *mcp.ServerSession, caller wire.Caller, approval drover.Approval) *mcp.ElicitResult {
	ctx, closeDialog := context.WithCancel(ctx)
	defer closeDialog()
	go func() {
		defer closeDialog()
		for s.waiting(ctx, caller, approval.ID) != nil {
			select {
			case <-time.After(elsewhereInterval):
			case <-ctx.Done():
				return
			}
		}
	}()
	answer, _ := session.Elicit(ctx, dialog(approval)) // without one, it is left to `drover approvals`
	return answer
}

func dialog(approval drover.Approval) *mcp.ElicitParams {
	choices := `"deny","allow-once"`
	if len(approval.Saves) > 0 {
		choices += `,"allow-always"`
	}
	return &mcp.ElicitParams{
		Mode:    "form",
		Message: "Run this command for " + policy.Visible(approval.SessionKey, "") + "?\n\n" + approvals.Describe(approval),
		RequestedSchema: json.RawMessage(`{"type":"object","required":["decision"],` +
			`"properties":{"decision":{"type":"string","title":"Decision","enum":[` + choices + `]}}}`),
	}
}

// decisionOf returns "" for a dialog that was dismissed. Only a choice allows.
func decisionOf(answer *mcp.ElicitResult) drover.Decision {
	switch {
	case answer == nil:
	case answer.Action == "decline":
		return drover.Deny
	case answer.Action == "accept":
		choice, _ := answer.Content["decision"].(string)
		return drover.Decision(choice)
	}
	return ""
}
