package daemon

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/drover/drover/internal/sys/home"
	"github.com/drover/drover/internal/sys/limits"
	"github.com/drover/drover/internal/sys/proctree"
	"github.com/drover/drover/internal/sys/self"
)

// Supersede ends the home's daemon if that is jailed and this process is outside the jail, or if it shares this
// process's surroundings and is more restricted. Commands run on. The caller holds the home's restart lock, and
// then starts the next daemon. sameVersion says that this binary is the daemon's: only a jail is reason enough to
// change the version, which might be to an older one.
func Supersede(dir home.Dir, sameVersion bool) error {
	pid, err := listenerOf(dir.Socket())
	if err != nil {
		return err
	}
	if pid == 0 {
		return errors.New("the daemon is outside this PID namespace")
	}
	process, err := proctree.Identify(pid)
	if err != nil {
		return err
	}
	if !strings.HasPrefix(proctree.CommandLine(pid), self.Daemon) {
		return errors.New("the daemon is run by `drover serve`")
	}
	if err := checkFreerThan(pid, sameVersion); err != nil {
		return err
	}
	if err := process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	return awaitUnlocked(dir)
}

func checkFreerThan(daemon int, sameVersion bool) error {
	apart, apartErr := limits.Apart(daemon)
	ours, oursErr := limits.Of(os.Getpid())
	theirs, theirsErr := limits.Of(daemon)
	switch err := errors.Join(apartErr, oursErr, theirsErr); {
	case err != nil:
		return err
	case ours == nil:
		return errors.ErrUnsupported
	case ours.Filters > theirs.Filters, len(apart) > 0 && !limits.IsOutside(daemon):
		return errors.New("this process is confined in a way that the daemon is not")
	case len(apart) > 0:
		return nil
	case !sameVersion:
		return errors.New("the daemon is of another version")
	case !ours.FreerThan(theirs, usualGID()):
		return errors.New("the daemon is no more restricted than this process")
	}
	return nil
}

func awaitUnlocked(dir home.Dir) error {
	const timeout = 30 * time.Second
	for deadline := time.Now().Add(timeout); dir.Locked(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("the daemon has not ended after %v", timeout)
		}
	}
	return nil
}

// usualGID is the primary group of the user's account, or of this process if there is no account.
var usualGID = sync.OnceValue(func() int {
	account, err := user.LookupId(strconv.Itoa(os.Getuid()))
	if err != nil {
		return os.Getgid()
	}
	gid, _ := strconv.Atoi(account.Gid) // on Unix it is a number
	return gid
})

// checkKeepersAreNotOutside keeps a jailed process from taking over commands that run outside its jail.
// Its callers could type into them, and from another PID namespace it would take them for lost.
func checkKeepersAreNotOutside(dir home.Dir) error {
	const firstProcess = 1
	jailedIn, _ := limits.Apart(firstProcess) // where /proc hides it, only a PID namespace is noticed
	entries, _ := os.ReadDir(dir.Keepers())   // no folder, no keepers
	for _, entry := range entries {
		keeper, ok := home.KeeperOf(entry.Name())
		if ok && isOutside(dir, keeper, len(jailedIn) > 0) {
			return fmt.Errorf("cannot start the daemon in this sandbox or container, since commands of %s are running "+
				"outside it; run the command directly, or give drover a home of its own here with DROVER_HOME", dir)
		}
	}
	return nil
}

func isOutside(dir home.Dir, keeper proctree.ID, jailed bool) bool {
	if !keeper.Alive() {
		pid, err := listenerOf(dir.KeeperSocket(keeper))
		return err == nil && pid == 0
	}
	if !jailed {
		return false
	}
	apart, _ := limits.Apart(keeper.PID) // it may have just ended
	return len(apart) > 0 && !limits.IsOutside(keeper.PID)
}

// listenerOf returns the process that listens on a socket, or 0 if that is outside this PID namespace.
func listenerOf(socket string) (pid int, err error) {
	address, release, err := home.SocketAddress(socket)
	if err != nil {
		return 0, err
	}
	defer release()
	conn, err := net.Dial("unix", address)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	pid, _, err = peerOf(conn)
	return pid, err
}
