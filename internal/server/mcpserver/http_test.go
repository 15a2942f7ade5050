package mcpserver

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drover/drover/internal/api/rpc"
	"github.com/drover/drover/internal/testing/testenv"
)

// lateDaemon answers a call of the tool "late" only once it has been cancelled.
type lateDaemon struct {
	began    chan struct{}
	verdicts chan bool
}

func (d lateDaemon) Call(ctx context.Context, request rpc.Request) (rpc.Reply, error) {
	if request.Operation == "late" {
		d.began <- struct{}{}
		<-ctx.Done()
	}
	return rpc.Reply{Body: []byte(`{"text": "news", "details": {}}`), Confirm: func(delivered bool) { d.verdicts <- delivered }}, nil
}

func serveHTTP(t *testing.T, h *HTTP, daemon Daemon) (connect func(version string) *mcp.ClientSession) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil {
			h.Serve(w, r, body, daemon)
		}
	}))
	t.Cleanup(server.Close)
	return func(version string) *mcp.ClientSession {
		session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(),
			&mcp.StreamableClientTransport{Endpoint: server.URL, DisableStandaloneSSE: true}, &mcp.ClientSessionOptions{ProtocolVersion: version})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { session.Close() })
		return session
	}
}

func TestOverHTTPOnlyAResponseThatIsAwaitedCountsAsDelivered(t *testing.T) {
	daemon := lateDaemon{make(chan struct{}), make(chan bool, 1)}
	connect := serveHTTP(t, NewHTTP(t.Context()), daemon)
	for _, version := range []string{"2025-06-18", firstStateless} {
		session := connect(version)
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			<-daemon.began
			cancel()
		}()
		if _, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "late"}); err == nil || <-daemon.verdicts {
			t.Errorf("%s: a cancelled call was delivered", version)
		}
		if _, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "prompt"}); err != nil || !<-daemon.verdicts {
			t.Errorf("%s: the next call was not delivered: %v", version, err)
		}
	}
}

// listingDaemon has no tools.
type listingDaemon struct{}

func (listingDaemon) Call(context.Context, rpc.Request) (rpc.Reply, error) {
	return rpc.Reply{Body: []byte(`{"tools": []}`), Confirm: func(bool) {}}, nil
}

func TestOverHTTPAProxyMayNeitherShareNorHoldBackAResponse(t *testing.T) {
	h := NewHTTP(t.Context())
	list, err := serveHTTP(t, h, listingDaemon{})(firstStateless).ListTools(t.Context(), nil)
	if err != nil || list.CacheScope != "private" {
		t.Errorf("the list is %+v (%v)", list, err)
	}
	response := httptest.NewRecorder()
	h.Serve(response, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", nil), nil, listingDaemon{})
	if response.Header().Get("X-Accel-Buffering") != "no" {
		t.Errorf("the headers are %v", response.Header())
	}
}

func TestOverHTTPTheOldestSessionMakesRoomAndAllEndWithTheServer(t *testing.T) {
	testenv.Slow(t, "its inputs are large")
	life, end := context.WithCancel(t.Context())
	h := NewHTTP(life)
	connect := serveHTTP(t, h, buggyDaemon{})
	first, second := connect("2025-06-18"), connect("2025-06-18")
	kept := slices.Collect(h.sessions.Sessions())
	for range maxSessions - 1 {
		connect("2025-06-18")
	}
	_ = kept[0].Wait() // only its end matters
	if first.Ping(t.Context(), nil) == nil {
		t.Error("the oldest session still answers")
	}
	if err := second.Ping(t.Context(), nil); err != nil {
		t.Errorf("the second session gave %v", err)
	}
	end()
	_ = kept[1].Wait()
	if second.Ping(t.Context(), nil) == nil {
		t.Error("a session has outlived the server")
	}
}
