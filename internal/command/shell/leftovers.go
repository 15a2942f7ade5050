package shell

import (
	"errors"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/drover/drover/internal/sys/lazyregexp"
)

// probeTimeout bounds the wait for a socket whose server is there but busy.
const probeTimeout = time.Second

var (
	pidName = lazyregexp.New(`(?i)(^|_)PID$`)
	// abstractSocket finds the name in an older D-Bus address, which has no file.
	abstractSocket = lazyregexp.New(`^unix:abstract=([^,;]+)`)
)

// leftovers describes what start-up files left running, such as an ssh-agent.
// Those processes have been stopped since, so commands must not get the variables that name them.
type leftovers struct {
	// sockets has the path of each socket that was there when the files ended, by the variable that names it.
	sockets   map[string]string
	processes map[string]bool
	confined  bool
}

func newLeftovers(r report, confined bool) leftovers {
	l := leftovers{sockets: map[string]string{}, processes: map[string]bool{}, confined: confined}
	for _, record := range r.records {
		switch {
		case record.kind == "socket":
			l.sockets[record.name] = record.text
		case record.kind == "process" && !confined: // a sandbox's ids are so small that any count could equal one
			l.processes[record.name] = true
		}
	}
	return l
}

// namedBy reports whether a variable that the files set holds the id or the socket of a process that is gone.
func (l leftovers) namedBy(entry string) bool {
	name, value, _ := strings.Cut(entry, "=")
	if path := l.sockets[name]; path != "" {
		return l.isAbandoned(path)
	}
	if match := abstractSocket().FindStringSubmatch(value); match != nil {
		return l.isAbandoned("@" + match[1])
	}
	pid, err := strconv.Atoi(value)
	if err != nil || pid <= 0 {
		return false
	}
	if pidName().MatchString(name) { // a pid from one sandbox means nothing in another
		return l.confined || errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
	}
	return l.processes[value]
}

// isAbandoned reports whether nothing listens on a socket.
func (l leftovers) isAbandoned(path string) bool {
	if l.confined { // the daemon must not connect to a socket that a confined command chose
		_, err := os.Stat(path)
		return err != nil
	}
	conn, err := net.DialTimeout("unix", path, probeTimeout)
	if err == nil {
		conn.Close()
	}
	return errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ECONNREFUSED)
}
