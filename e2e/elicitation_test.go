package e2e

import (
	"context"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drover/drover"
)

func TestPersonAnswersInTheMCPClient(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"2025-06-18", "2026-07-28"} {
		t.Run(protocol, func(t *testing.T) {
			b := newAskingBox(t, "")
			answers := make(chan *mcp.ElicitResult, 1)
			client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
				ElicitationHandler: func(_ context.Context, request *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
					contains(t, request.Params.Message, "tee -a runs", b.work, "would save exactly")
					return <-answers, nil
				},
			})
			session, err := client.Connect(b.ctx(), &mcp.CommandTransport{Command: b.command("mcp")}, &mcp.ClientSessionOptions{ProtocolVersion: protocol})
			must(t, err)
			defer session.Close()
			equal(t, "the protocol", session.InitializeResult().ProtocolVersion, protocol)
			exec := func(yieldMs int, answer *mcp.ElicitResult) string {
				answers <- answer
				result, err := session.CallTool(b.ctx(), &mcp.CallToolParams{Name: "exec", Arguments: obj{"command": "echo plover | tee -a runs", "yieldMs": yieldMs}})
				must(t, err)
				return result.Content[0].(*mcp.TextContent).Text
			}
			contains(t, exec(120_000, &mcp.ElicitResult{Action: "decline"}), "a person denied")
			contains(t, exec(120_000, &mcp.ElicitResult{Action: "accept", Content: obj{"decision": "allow-once"}}), "plover")
			contains(t, exec(10, &mcp.ElicitResult{Action: "cancel"}), "waits for a person")
			equal(t, "the runs", b.read("runs"), "plover\n")
			equal(t, "what still waits", b.asked().Decision, drover.Decision(""))
			contains(t, b.cli("approvals", "history").stdout, "in an MCP client's dialog")
		})
	}
}
