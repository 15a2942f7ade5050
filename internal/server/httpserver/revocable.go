package httpserver

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/drover/drover/internal/api/wire"
)

func revoked() *wire.Refusal { return wire.Refuse(wire.Unauthenticated, "the token has been revoked") }

// serveWhile serves a request for as long as its token is valid. Once the token is
// revoked, the call is cancelled and no more of its response is sent: a response
// that has not begun becomes a refusal, and one that has is cut off.
func serveWhile(life context.Context, next http.Handler, w http.ResponseWriter, r *http.Request, conn net.Conn) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	guarded := &revocable{ResponseWriter: w, life: life}
	stop := context.AfterFunc(life, func() {
		cancel()
		if guarded.hasBegun() {
			closeNow(conn) // a write may be blocked
		} else {
			_ = conn.SetReadDeadline(time.Now()) // and so may a read of the body
		}
	})
	defer stop()
	next.ServeHTTP(guarded, r.WithContext(ctx))
	switch {
	case life.Err() == nil:
	case guarded.hasBegun():
		closeNow(conn)
	default:
		refuseAndClose(w, revoked())
	}
}

// revocable is a ResponseWriter that refuses all writes once life has ended.
type revocable struct {
	http.ResponseWriter
	life context.Context

	mu    sync.Mutex
	began bool
}

func (r *revocable) proceed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	alive := r.life.Err() == nil
	r.began = r.began || alive
	return alive
}

func (r *revocable) hasBegun() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.began
}

func (r *revocable) WriteHeader(status int) {
	if r.proceed() {
		r.ResponseWriter.WriteHeader(status)
	}
}

func (r *revocable) Write(data []byte) (int, error) {
	if !r.proceed() {
		return 0, revoked()
	}
	return r.ResponseWriter.Write(data)
}

func (r *revocable) FlushError() error {
	if !r.proceed() {
		return revoked()
	}
	return http.NewResponseController(r.ResponseWriter).Flush()
}

// Unwrap gives http.ResponseController the deadlines.
func (r *revocable) Unwrap() http.ResponseWriter { return r.ResponseWriter }
