package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/home"
	"github.com/drover/drover/internal/watchdog"
)

func (a *app) restart() *cobra.Command {
	command := &cobra.Command{
		Use:   "restart",
		Short: "Replace the daemon with this binary; commands run on",
		Long:  "Replace the daemon with this binary. Commands run on, and calls in flight are answered by the new daemon.",
		Args:  cobra.NoArgs,
	}
	command.RunE = a.withClient(func(command *cobra.Command, client *drover.Client, _ []string) error {
		ctx := command.Context()
		if old, err := client.Status(ctx); err == nil && old.Foreground {
			return fmt.Errorf("the daemon (pid %d) is run by `drover serve`; restart that, or its service, and commands run on", old.PID)
		}
		dir, err := home.Find(a.home)
		if err == nil {
			err = dir.Create()
		}
		if err != nil {
			return err
		}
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
				err = watchdog.Launch(dir)
			}
			if !errors.Is(err, home.ErrLocked) {
				break
			}
		}
		if err != nil {
			return err
		}
		status, err := client.Status(ctx)
		if err == nil {
			_, err = fmt.Fprintf(command.OutOrStdout(), "drover %s is running (pid %d); commands taken over: %d\n", status.Version, status.PID, status.Commands)
		}
		return err
	})
	return command
}
