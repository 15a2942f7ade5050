package daemon

import (
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/proctree"
	"github.com/drover/drover/internal/sessionkey"
)

// identify admits only this user, and finds the command that a caller runs under.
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
	if pid == 0 { // it is outside the daemon's PID namespace, so under none of its keepers
		return peer, nil
	}
	peer.Process, err = proctree.Identify(pid)
	ancestors, ancestorsErr := proctree.Ancestors(pid)
	if err := errors.Join(err, ancestorsErr); err != nil {
		return peer, fmt.Errorf("cannot tell whether the caller is one of drover's commands: %w", err)
	}
	if j := d.jobs.Enclosing(ancestors); j != nil {
		peer.Enclosing, peer.Rights = sessionkey.Key(j.Session), j.Rights
	}
	return peer, nil
}
