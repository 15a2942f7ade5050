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
		_, err = fmt.Fprintf(command.OutOrStdout(), "drover %s is running (pid %d); commands taken over: %d\n", status.Version, status.PID, status.Commands)
		return err
	})
	return command
}

func restartDaemon(ctx context.Context, client *drover.Client, dir home.Dir) error {
	if s := service.Installed(dir); s != nil {
		// The manager would stop it for anyone, and only the operator may.
		if err := client.Stop(ctx); err != nil {
			return err
		}
		return s.Restart(ctx)
	}
	if old, err := client.Status(ctx); err == nil && old.Foreground {
		return fmt.Errorf("the daemon (pid %d) is run by `drover serve`; restart that, or its service, and commands run on", old.PID)
	} else if err := dir.Create(); err != nil {
		return err
	}
	return replaceDaemon(ctx, client, dir, func() error { return watchdog.Launch(dir) })
}

// replaceDaemon stops the daemon and calls take, which returns home.ErrLocked if another came first.
func replaceDaemon(ctx context.Context, client *drover.Client, dir home.Dir, take func() error) error {
	// Otherwise a client whose call is cut off would start a daemon from its own, older binary.
	turnstile, err := dir.RestartLock().Take()
	if errors.Is(err, home.ErrLocked) {
		return errors.New("another restart is under way")
	} else if err != nil {
		return err
	}
	defer turnstile.Close()
	const attempts = 3 // such a client may have been a moment ahead
	for range attempts {
		if err = client.Stop(ctx); err == nil {
			err = take()
		}
		if !errors.Is(err, home.ErrLocked) {
			break
		}
	}
	return err
}

// ensureDaemon describes the daemon, and waits for one if need be: launchd does not.
func ensureDaemon(ctx context.Context, client *drover.Client) (*drover.Daemon, error) {
	if _, err := client.Call(ctx, wire.GetStatus, nil); err != nil {
		return nil, err
	}
	return client.Status(ctx)
}
