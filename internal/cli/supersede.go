package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/daemon"
	"github.com/drover/drover/internal/sys/home"
	"github.com/drover/drover/internal/sys/version"
)

// supersede replaces a daemon that is more restricted than this process. A client runs it
// when the daemon offers to be replaced. It fails if the daemon decides to stay.
func supersede(command *cobra.Command, client *drover.Client, dir home.Dir) error {
	// Without this lock, a restricted client whose call is cut off would start the next daemon.
	restartLock, err := dir.RestartLock().Take()
	if errors.Is(err, home.ErrLocked) {
		return awaitRestart(dir)
	}
	if err != nil {
		return err
	}
	defer restartLock.Close()
	status, err := client.Status(command.Context())
	if errors.Is(err, drover.ErrNotRunning) {
		return nil
	}
	if err := daemon.Supersede(dir, err == nil && status.Version == version.String()); err != nil {
		return err
	}
	return startDetached(command, dir)
}

// awaitRestart waits for another process to replace the daemon. The client then checks the new daemon in turn.
func awaitRestart(dir home.Dir) error {
	const timeout = time.Minute
	for deadline := time.Now().Add(timeout); dir.RestartLock().Held(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return errors.New("another restart is under way")
		}
	}
	return nil
}
