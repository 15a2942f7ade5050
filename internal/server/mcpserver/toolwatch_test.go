package mcpserver

import (
	"context"
	"fmt"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drover/drover/internal/api/rpc"
	"github.com/drover/drover/internal/api/wire"
)

// configuredDaemon has one tool, and counts its listings.
type configuredDaemon struct {
	digest, tool string
	listings     int
}

func (d *configuredDaemon) Call(_ context.Context, request rpc.Request) (rpc.Reply, error) {
	if request.Operation == wire.ListTools {
		d.listings++
	}
	body := fmt.Appendf(nil, `{"text": "", "details": {}, "tools": [{"name": %q, "inputSchema": {}}]}`, d.tool)
	return rpc.Reply{Body: body, Confirm: func(bool) {}, ConfigDigest: d.digest}, nil
}

type unconfirmed struct{}

func (unconfirmed) afterResponse(*mcp.RequestExtra, func(bool)) {}

func TestToolsAreListedAgainOnlyUnderANewConfiguration(t *testing.T) {
	daemon := &configuredDaemon{digest: "1", tool: "exec"}
	announcements := 0
	s := &server{Options: Options{Daemon: daemon}, conn: unconfirmed{}}
	near, far := mcp.NewInMemoryTransports()
	if _, err := s.sdk(func(context.Context) { announcements++ }).Connect(t.Context(), far, nil); err != nil {
		t.Fatal(err)
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), near, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	if _, err := session.ListTools(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	for i, step := range []struct {
		digest, tool            string
		listings, announcements int
	}{{"1", "exec", 1, 0}, {"2", "exec", 2, 0}, {"3", "cron", 3, 1}, {"3", "cron", 3, 1}} {
		daemon.digest, daemon.tool = step.digest, step.tool
		if _, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "exec"}); err != nil {
			t.Fatal(err)
		}
		if daemon.listings != step.listings || announcements != step.announcements {
			t.Errorf("after step %d there are %d listings and %d announcements", i, daemon.listings, announcements)
		}
	}
}
