package e2e

import (
	"context"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestMCPClientIsToldWhenItsToolsChange(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"2025-11-25", "2026-07-28"} {
		t.Run(version, func(t *testing.T) {
			b := newBox(t)
			changed := make(chan struct{}, 16)
			client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
				ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} },
			})
			transport := &mcp.CommandTransport{Command: b.command("mcp")}
			session, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
			must(t, err)
			defer session.Close()
			_, err = session.ListTools(t.Context(), nil)
			must(t, err)

			// The call that finds the second change is itself refused by it.
			for _, settings := range []string{`{tools: {deny: ["cron"]}}`, `{tools: {deny: ["exec"]}}`} {
				b.configure(settings)
				_, err = session.CallTool(t.Context(), &mcp.CallToolParams{Name: "exec", Arguments: obj{"command": "true"}})
				must(t, err)
				select {
				case <-changed:
				case <-time.After(patience):
					t.Fatalf("nothing was said of %s", settings)
				}
			}
		})
	}
}
