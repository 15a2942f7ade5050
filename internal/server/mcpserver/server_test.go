package mcpserver

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drover/drover/internal/api/rpc"
)

// buggyDaemon panics in every call but one to the tool "sound".
type buggyDaemon struct{}

func (buggyDaemon) Call(_ context.Context, request rpc.Request) (rpc.Reply, error) {
	if request.Operation != "sound" {
		panic("a bug in " + request.Operation)
	}
	return rpc.Reply{Body: []byte(`{"text": "fine", "details": {}}`), Confirm: func(bool) {}}, nil
}

func TestAPanicFailsOneCallOnly(t *testing.T) {
	requests, toServer := io.Pipe()
	responses, toClient := io.Pipe()
	served := make(chan error)
	go func() { served <- Serve(t.Context(), requests, toClient, Options{Daemon: buggyDaemon{}}) }()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.IOTransport{Reader: responses, Writer: toServer}, nil)
	if err != nil {
		t.Fatal(err)
	}

	if _, err := session.ListTools(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "a bug in tools.list") {
		t.Errorf("listing gave %v", err)
	}
	if _, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "exec"}); err == nil || !strings.Contains(err.Error(), "a bug in exec") {
		t.Errorf("calling gave %v", err)
	}
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "sound"})
	if err != nil || result.Content[0].(*mcp.TextContent).Text != "fine" {
		t.Errorf("the next call gave %+v, %v", result, err)
	}
	session.Close()
	if err := <-served; err != nil {
		t.Errorf("Serve returned %v", err)
	}
}
