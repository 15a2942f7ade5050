package mcpserver

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drover/drover/internal/api/rpc"
)

// toolWatch tells a client when its list of tools is out of date. It needs no polling: each reply of the daemon names
// the configuration that it was made under, and only a new one has the tools listed again.
type toolWatch struct {
	server *server
	// announce sends notifications/tools/list_changed. It is called before the call of ctx is answered.
	announce func(ctx context.Context)

	mu       sync.Mutex
	listings map[*mcp.ServerSession]listing
}

// listing is what a client was last given, or told of.
type listing struct {
	configDigest string
	tools        [sha256.Size]byte
}

// watchTools makes sdk announce changes.
func (s *server) watchTools(sdk *mcp.Server, announce func(context.Context)) {
	s.Daemon = notingDaemon{s.Daemon}
	watch := &toolWatch{server: s, announce: announce, listings: map[*mcp.ServerSession]listing{}}
	sdk.AddReceivingMiddleware(watch.observe)
}

func (w *toolWatch) observe(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		seen := &seenConfig{}
		result, err := next(context.WithValue(ctx, seenConfigKey{}, seen), method, request)
		session, ok := request.GetSession().(*mcp.ServerSession)
		if !ok || seen.get() == "" {
			return result, err
		}
		if list, ok := result.(*mcp.ListToolsResult); ok && err == nil {
			w.record(session, seen.get(), list.Tools)
		} else if w.hasChanged(ctx, session, seen.get()) {
			w.announce(ctx)
		}
		return result, err
	}
}

func (w *toolWatch) hasChanged(ctx context.Context, session *mcp.ServerSession, configDigest string) bool {
	w.mu.Lock()
	last, hasListed := w.listings[session]
	w.mu.Unlock()
	if !hasListed || last.configDigest == configDigest {
		return false
	}
	tools, err := w.server.listTools(ctx)
	if err != nil {
		return false // the next call tries again
	}
	return w.record(session, configDigest, tools)
}

// record keeps a session's listing until the session ends, and reports whether its tools differ from the last.
func (w *toolWatch) record(session *mcp.ServerSession, configDigest string, tools []*mcp.Tool) bool {
	encoded, _ := json.Marshal(tools) // they came as JSON
	now := listing{configDigest, sha256.Sum256(encoded)}
	w.mu.Lock()
	defer w.mu.Unlock()
	last, hasListed := w.listings[session]
	w.listings[session] = now
	if !hasListed {
		go w.forgetAtEnd(session)
	}
	return last.tools != now.tools
}

func (w *toolWatch) forgetAtEnd(session *mcp.ServerSession) {
	_ = session.Wait() // why it ended does not matter here
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.listings, session)
}

type seenConfigKey struct{}

// seenConfig is the digest of the configuration in the daemon's latest reply to one request.
type seenConfig struct {
	mu     sync.Mutex
	digest string
}

func (s *seenConfig) get() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.digest
}

// notingDaemon fills in the seenConfig of each call's context.
type notingDaemon struct{ Daemon }

func (d notingDaemon) Call(ctx context.Context, request rpc.Request) (rpc.Reply, error) {
	reply, err := d.Daemon.Call(ctx, request)
	if seen, ok := ctx.Value(seenConfigKey{}).(*seenConfig); ok && reply.ConfigDigest != "" {
		seen.mu.Lock()
		defer seen.mu.Unlock()
		seen.digest = reply.ConfigDigest
	}
	return reply, err
}
