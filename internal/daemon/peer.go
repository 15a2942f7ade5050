package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"syscall"

	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/proctree"
	"github.com/drover/drover/internal/sessionkey"
)

// identify admits only this user, and finds the command that a caller runs under. In doubt, it refuses.
func (d *daemon) identify(conn net.Conn) (peer api.Peer, err error) {
	raw, err := conn.(*net.UnixConn).SyscallConn()
	if err != nil {
		return peer, err
	}
	var pid, uid int
	if controlErr := raw.Control(func(fd uintptr) { pid, uid, err = credentials(int(fd)) }); controlErr != nil || err != nil {
		return peer, fmt.Errorf("cannot tell who is calling: %w", errors.Join(controlErr, err))
	}
	if uid != os.Geteuid() {
		return peer, fmt.Errorf("this daemon serves user %d, not user %d", os.Geteuid(), uid)
	}
	var ancestors []proctree.ID
	if peer.Process, ancestors, err = ancestry(pid); err != nil {
		return peer, fmt.Errorf("cannot tell whether the caller is one of drover's commands: %w", err)
	}
	if j := d.jobs.Enclosing(ancestors); j != nil && j.Session != "" {
		peer.Enclosing, peer.Rights = sessionkey.Key(j.Session), j.Rights
	} else if j != nil || slices.ContainsFunc(ancestors, d.mayBeKeeper) {
		return peer, errors.New("the caller is one of drover's commands, but its keeper has not said whose; try again later")
	}
	return peer, nil
}

// ancestry returns a process and the whole line above it.
func ancestry(pid int) (process proctree.ID, ancestors []proctree.ID, err error) {
	if pid == 0 { // an earlier daemon may have left keepers there
		return process, nil, errors.New("it is outside the daemon's PID namespace; call from inside, or over TCP with a token")
	}
	if process, err = proctree.Identify(pid); err != nil {
		return process, nil, err
	}
	const attempts = 8
	for range attempts {
		if ancestors, err = proctree.Ancestors(pid); err != nil {
			return process, nil, err
		}
		// The walk stops short at a process that ends meanwhile, whose children have a new parent by then.
		if isThere(process) && (len(ancestors) == 0 || isThere(ancestors[len(ancestors)-1])) {
			return process, ancestors, nil
		}
	}
	return process, nil, errors.New("its ancestors keep changing")
}

func isThere(process proctree.ID) bool {
	now, err := proctree.Identify(process.PID)
	return err == nil && now == process
}

func (d *daemon) mayBeKeeper(process proctree.ID) bool {
	_, err := os.Lstat(d.home.KeeperSocket(process))
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
}
