package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/daemon/service"
	"github.com/drover/drover/internal/daemon/watchdog"
	"github.com/drover/drover/internal/sys/home"
	"github.com/drover/drover/internal/sys/version"
)

func (a *app) restart() *cobra.Command {
	command := &cobra.Command{
		Use:   "restart",
		Short: "Replace the daemon with this binary; commands run on",
		Long: `Replace the daemon with this binary, or restart its service if it has one.
Commands run on, and calls in flight are answered by the new daemon.`,
		Example: "  drover restart",
		Args:    cobra.NoArgs,
	}
	command.RunE = a.withClient(func(command *cobra.Command, client *drover.Client, _ []string) error {
		dir, err := home.Find(a.home)
		if err == nil {
			err = restartDaemon(command.Context(), client, dir)
		}
		if err != nil {
			return err
		}
		status, err := ensureDaemon(command.Context(), client)
		if err != nil {
			return err
		}
		if status.Version != version.String() && service.Installed(dir) != nil {
			warn(command, "the service runs another binary; `drover service install` gives it this one")
		}
		_, err = fmt.Fprintf(command.OutOrStdout(), "drover %s is running (pid %d); commands taken over: %d\n",
			status.Version, status.PID, status.Commands)
		return err
	})
	return command
}

func restartDaemon(ctx context.Context, client *drover.Client, dir home.Dir) error {
	if s := service.Installed(dir); s != nil {
		// Stop comes first as the check of rights: the service manager would restart the daemon for any caller.
		if err := client.Stop(ctx); err != nil {
			return err
		}
		return s.Restart(ctx)
	}
	if old, err := client.Status(ctx); err == nil && old.Foreground {
		return fmt.Errorf("the daemon (pid %d) is run by `drover serve`; "+
			"restart that, or its service, and commands run on", old.PID)
	}
	if err := dir.Create(); err != nil {
		return err
	}
	return replaceDaemon(ctx, client, dir, func() error { return watchdog.Launch(dir) })
}

// replaceDaemon stops the daemon and calls take, which returns home.ErrLocked if another came first.
func replaceDaemon(ctx context.Context, client *drover.Client, dir home.Dir, take func() error) error {
	// Without this lock, a client whose call is cut off would start a daemon from its own, older binary.
	restartLock, err := dir.RestartLock().Take()
	if errors.Is(err, home.ErrLocked) {
		return errors.New("another restart is under way")
	} else if err != nil {
		return err
	}
	defer restartLock.Close()
	const attempts = 3 // a client that checked the lock just before it was taken may still start a daemon
	for range attempts {
		err = client.Stop(ctx)
		if err == nil {
			err = take()
		}
		if !errors.Is(err, home.ErrLocked) {
			break
		}
	}
	return err
}

// ensureDaemon waits for a daemon to answer, and describes it. launchd returns before the daemon listens.
func ensureDaemon(ctx context.Context, client *drover.Client) (*drover.Daemon, error) {
	if _, err := client.Call(ctx, wire.GetStatus, nil); err != nil {
		return nil, err
	}
	return client.Status(ctx)
}
