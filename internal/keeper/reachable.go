package keeper

import (
	"errors"
	"syscall"
	"time"

	"github.com/drover/drover/internal/keeper/jobdir"
)

// socketCheckInterval is how often a keeper that has no daemon looks whether the next one could find it.
const socketCheckInterval = time.Second

// stayReachable keeps a command from becoming an orphan. A daemon finds a keeper only by its socket, so a keeper
// without a daemon makes a missing socket again. If it cannot, nobody could list or kill the command, so it stops it.
func (k *keeper) stayReachable(now time.Time, next *events) {
	if k.daemon != nil {
		k.socketCheckAt = time.Time{} // so that the loss of this daemon brings a check at once
		return
	}
	if !now.Before(k.socketCheckAt) {
		k.socketCheckAt = now.Add(socketCheckInterval)
		err := k.ensureSocket()
		if errors.Is(err, syscall.ENOENT) {
			k.command.stop(now, jobdir.Aborted, "drover's home was deleted")
		} else if err != nil {
			k.command.stop(now, jobdir.Aborted, "its keeper cannot make a socket for the next daemon: "+err.Error())
		}
	}
	next.wake(k.socketCheckAt)
}

// ensureSocket listens on the keeper's socket, unless it does already and the socket's file is still there.
func (k *keeper) ensureSocket() error {
	path := cwd.KeeperSocket(k.id)
	if k.listener >= 0 {
		var file syscall.Stat_t
		err := syscall.Lstat(path, &file)
		if !errors.Is(err, syscall.ENOENT) {
			return nil
		}
		closeFD(&k.listener)
	}
	_ = syscall.Mkdir(cwd.Keepers(), 0o700) // it usually exists, and listen reports any other trouble
	var err error
	k.listener, err = listen(path)
	return err
}
