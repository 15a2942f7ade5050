package daemon

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"sync/atomic"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/config"
	"github.com/drover/drover/internal/server/httpserver"
	"github.com/drover/drover/internal/server/tokens"
)

// remote is the TCP listener, as the configuration asked for it when the daemon started.
type remote struct {
	tokens   *tokens.Registry
	config   *config.File
	settings config.Listen
	url      string
	server   *http.Server // nil unless it started
	failure  atomic.Pointer[string]
}

// listenRemotely never fails the daemon: status tells what went wrong.
func (d *daemon) listenRemotely(table *api.Table) {
	r := &d.remote
	file, err := r.config.Load()
	if err != nil || file.Listen().Address == "" {
		return
	}
	r.settings = file.Listen()
	fail := func(err error) {
		d.log.Error("cannot listen on TCP", "address", r.settings.Address, "error", err)
		failure := fmt.Sprintf("cannot listen on %s: %v; mend that and run `drover restart`", r.settings.Address, err)
		r.failure.Store(&failure)
	}
	resolved, home := r.settings, os.Getenv("HOME")
	resolved.CertFile = r.config.Resolve(resolved.CertFile, home)
	resolved.KeyFile = r.config.Resolve(resolved.KeyFile, home)
	listener, url, err := httpserver.Listen(resolved)
	if err != nil {
		fail(err)
		return
	}
	r.url, r.server = url, httpserver.NewRemote(table, r.tokens, resolved, d.log)
	d.log.Info("serving TCP", "url", url)
	go func() {
		if err := r.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			fail(err)
		}
	}()
}

func (r *remote) shutDown(grace context.Context) {
	if r.server != nil {
		_ = r.server.Shutdown(grace) // it fails whenever a call still waits
	}
}

func (r *remote) describe(status *drover.Daemon) {
	failure := r.failure.Load()
	if failure == nil {
		status.URL = r.url
	}
	switch file, err := r.config.Load(); {
	case err == nil && !reflect.DeepEqual(file.Listen(), r.settings):
		const warning = "listen in config.json5 is not what this daemon started with; `drover restart` applies it"
		status.Warnings = append(status.Warnings, warning)
	case failure != nil:
		status.Warnings = append(status.Warnings, *failure)
	case err != nil && r.server == nil && r.tokens.Exist():
		warning := fmt.Sprintf("nothing listens on TCP: %v; mend that and run `drover restart`", err)
		status.Warnings = append(status.Warnings, warning)
	}
}
