// Package console serves drover's web console on loopback. It is a client of the
// daemon like any other: it holds only who has signed in, and passes their calls on.
package console

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/drover/drover/internal/api/rpc"
	"github.com/drover/drover/internal/api/wire"
)

//go:embed web
var embedded embed.FS

const (
	// contentPolicy lets the page load and call nothing but this server, and turn no text into
	// markup or code. xterm.js styles its rows inline.
	contentPolicy = "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self'; " +
		"style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
		"require-trusted-types-for 'script'; trusted-types 'none'"
	maxHeaderBytes = 128 << 10
	// readTimeout is how long a browser may take to send a request, and how long an idle connection stays.
	readTimeout = time.Minute
)

// Console is one run of the server. Whoever has signed in is forgotten when it ends.
type Console struct {
	daemon   *rpc.Conn
	listener net.Listener
	passes   passes
}

// Listen starts a daemon if there is none, and takes a port of 127.0.0.1, or with 0 any free one.
//
// Only the operator gets a console. Under a keeper its link would land in a log,
// where a session with fewer rights than that command could read it.
func Listen(ctx context.Context, daemon *rpc.Conn, port uint16) (*Console, error) {
	// Only the operator may list rulings, so this call checks the caller's rights.
	probe := rpc.Request{Operation: wire.ListRulings, Caller: operator(), Body: []byte(`{"limit": 1}`)}
	_, err := daemon.Call(ctx, probe)
	if errors.Is(err, wire.Denied) {
		return nil, fmt.Errorf("the console acts as the operator, so start it from your own terminal (%w)", err)
	} else if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp4", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return nil, fmt.Errorf("cannot serve the console: %w", err)
	}
	return &Console{daemon: daemon, listener: listener}, nil
}

// Link returns a new address that signs one browser in, within LinkLife.
// Its secret is in the fragment, which no request carries.
func (c *Console) Link() string {
	return fmt.Sprintf("http://%s/#sign-in=%s", c.listener.Addr(), c.passes.invite())
}

// Serve serves until ctx ends.
func (c *Console) Serve(ctx context.Context) error {
	files, err := fs.Sub(embedded, "web")
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.Handle("GET /", http.FileServerFS(files))
	routes.HandleFunc("POST /sign-in", c.passes.signIn)
	routes.HandleFunc("POST /invite", c.passes.required(c.passes.inviteTab))
	routes.HandleFunc("POST /leave", c.passes.required(c.passes.leave))
	routes.HandleFunc("POST "+wire.Prefix+"{operation}", c.passes.required(c.forward))
	server := &http.Server{Handler: guard(routes), ReadTimeout: readTimeout, MaxHeaderBytes: maxHeaderBytes}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(c.listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// guard refuses requests from other sites, including one whose DNS name has been pointed at loopback.
// Any port is accepted, since a tunnel may have another.
func guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		host := (&url.URL{Host: r.Host}).Hostname()
		origin := r.Header.Get("Origin")
		switch {
		case host != "127.0.0.1" && host != "localhost" && host != "::1":
			refuse(w, wire.Refuse(wire.Denied, "the console answers to 127.0.0.1 and localhost, not to %.100q", host))
		case origin != "" && origin != "http://"+r.Host:
			refuse(w, wire.Refuse(wire.Denied, "the console takes no requests from %.100q", origin))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func refuse(w http.ResponseWriter, refusal *wire.Refusal) {
	reply(w, refusal.Code.HTTPStatus(), refusal.Body())
}

func reply(w http.ResponseWriter, status int, result any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(result) // it fails only if the browser has gone
}
