// Package daemon puts the parts of the daemon together and runs them.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/config"
	"github.com/drover/drover/internal/home"
	"github.com/drover/drover/internal/httpserver"
	"github.com/drover/drover/internal/job"
	"github.com/drover/drover/internal/self"
	"github.com/drover/drover/internal/tools"
	"github.com/drover/drover/internal/version"
	"github.com/drover/drover/internal/watch"
	"github.com/drover/drover/internal/wire"
)

const (
	// reservedThreads covers the calls that are in a system call at one time.
	reservedThreads = 12
	// shutdownGrace lets quick calls finish. The rest ask the next daemon.
	shutdownGrace = 500 * time.Millisecond
	// homeCheckInterval is how often the daemon looks whether its home still exists.
	homeCheckInterval = 5 * time.Second
)

type daemon struct {
	home    home.Dir
	lock    *os.File
	log     *slog.Logger
	started time.Time
	address string
	jobs    *job.Manager
	stop    context.CancelCauseFunc
}

// Run serves a home, whose lock the caller holds, until it is told to stop.
// It calls listening once clients can connect.
//
// The process must exit when Run returns. Calls that still wait are not
// cancelled, since that would stop their commands: as after a crash, their
// clients ask the next daemon.
func Run(dir home.Dir, lock *os.File, listening func()) error {
	syscall.Umask(0o077)
	signal.Ignore(syscall.SIGPIPE)
	ctx, release := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer release()
	d := &daemon{home: dir, lock: lock, log: slog.New(slog.NewTextHandler(os.Stderr, nil)), started: time.Now()}
	ctx, d.stop = context.WithCancelCause(ctx)
	self.ReserveThreads(reservedThreads)

	table, err := d.assemble()
	if err != nil {
		return err
	}
	defer d.jobs.Close()
	listener, err := d.listen()
	if err != nil {
		return err
	}
	server := httpserver.New(table, d.identify, d.log)
	go func() { d.stop(server.Serve(listener)) }()
	go d.watchHome(ctx)
	d.log.Info("listening", "socket", dir.Socket(), "pid", os.Getpid(), "version", version.String(), "commands", d.jobs.Running())
	listening()

	<-ctx.Done()
	d.log.Info("stopping", "cause", context.Cause(ctx))
	if d.ownsHome() {
		_ = os.Remove(dir.Socket()) // the next daemon would replace it anyway
	}
	grace, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	_ = server.Shutdown(grace) // it fails whenever a call still waits
	return nil
}

func (d *daemon) assemble() (*api.Table, error) {
	file := config.NewFile(d.home.Config())
	settings, err := file.Load()
	total := settings.MaxTotalLogBytes()
	if err != nil {
		d.log.Warn("nothing runs until the configuration is mended", "error", err)
		total = job.Unlimited // the default may be less than the file meant
	}
	if d.jobs, err = job.Open(job.Options{Home: d.home, Log: d.log, MaxTotalLogBytes: total}); err != nil {
		return nil, err
	}
	table := api.NewTable(file, d.log)
	tools.Register(table, d.jobs, watch.New(d.log))
	table.Add(
		api.Unary(wire.GetStatus, "Describe the daemon.", d.status),
		api.Unary(wire.StopDaemon, "End the daemon. Commands run on, unless kill is set.", d.shutDown).ForOperator(),
	)
	return table, nil
}

func (d *daemon) listen() (*net.UnixListener, error) {
	// With the lock held, a socket that is there is a dead daemon's.
	if err := os.Remove(d.home.Socket()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	address, _, err := home.SocketAddress(d.home.Socket()) // never released: status gives it out
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: address})
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w", d.home.Socket(), err)
	}
	listener.SetUnlinkOnClose(false)
	d.address = address
	return listener, nil
}

// watchHome ends a daemon that nobody can reach any more.
func (d *daemon) watchHome(ctx context.Context) {
	for {
		select {
		case <-time.After(homeCheckInterval):
		case <-ctx.Done():
			return
		}
		if _, err := os.Lstat(d.home.Socket()); errors.Is(err, fs.ErrNotExist) || !d.ownsHome() {
			d.stop(errors.New("its home, lock or socket was removed"))
		}
	}
}

func (d *daemon) ownsHome() bool {
	held, heldErr := d.lock.Stat()
	there, err := os.Stat(d.home.LockFile())
	if heldErr != nil || err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	return os.SameFile(held, there)
}

func (d *daemon) status(context.Context, *api.Call, wire.None) (drover.Daemon, error) {
	return drover.Daemon{
		PID: os.Getpid(), Version: version.String(), Home: string(d.home), Socket: d.address,
		StartedAt: drover.Instant(d.started.UnixMilli()), Commands: d.jobs.Running(),
	}, nil
}

func (d *daemon) shutDown(ctx context.Context, call *api.Call, in wire.Stop) (drover.Daemon, error) {
	call.AfterReply(func(bool) { d.stop(errors.New("asked to stop")) })
	if in.Kill {
		patient, cancel := context.WithTimeout(context.WithoutCancel(ctx), job.KillPatience)
		defer cancel()
		if err := d.jobs.StopAll(patient); err != nil {
			return drover.Daemon{}, wire.Refuse(wire.Conflict, "%v", err)
		}
	}
	return d.status(ctx, call, wire.None{})
}
