package proctree

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// maxDescriptors bounds how many of a tree's descriptors ListeningPorts looks at.
const maxDescriptors = 1 << 17

// ListeningPorts returns the TCP ports, IPv4 and IPv6, that the members of tree
// listen on, each in its own network namespace, in ascending order. It passes
// over members that the caller may not inspect. With an error come the ports
// found before it.
func ListeningPorts(tree []Process) ([]int, error) {
	ports, err := listeningPorts(tree, maxDescriptors)
	if err != nil {
		err = fmt.Errorf("cannot list listening ports: %w", err)
	}
	return ports, err
}

func listeningPorts(tree []Process, budget int) ([]int, error) {
	s := portSearch{budget: budget, tables: map[string]listeners{}}
	var err error
	for _, p := range tree {
		if failure := s.addProcess(p.PID); failure != nil && !outOfSight(failure) {
			err = failure
			break
		}
	}
	slices.Sort(s.ports)
	return slices.Compact(s.ports), err
}

// listeners maps the inodes of listening sockets to their ports.
type listeners map[uint64]int

type portSearch struct {
	budget int
	// tables holds each socket table that has been read, by namespace and name.
	tables map[string]listeners
	ports  []int
}

func (s *portSearch) addProcess(pid int) error {
	t := thread{pid, pid}
	fds, listErr := readNumbers(t.path("fd"), s.budget)
	if len(fds) == 0 {
		t, _ = survivingThread(pid)
		fds, listErr = readNumbers(t.path("fd"), s.budget)
	}
	s.budget -= len(fds)
	var namespace string
	for _, fd := range fds {
		inode, tables := t.tcpSocket(fd)
		for _, name := range tables {
			if namespace == "" {
				namespace = readLink(t.path("ns/net"))
			}
			table, ok := s.tables[namespace+name]
			if !ok {
				var err error
				if table, err = readListeners(t.path(name)); outOfSight(err) {
					continue // The process has ended, or the kernel has no IPv6.
				} else if err != nil {
					return err
				}
				s.tables[namespace+name] = table
			}
			if port, ok := table[inode]; ok {
				s.ports = append(s.ports, port)
			}
		}
	}
	return listErr
}

// tcpSocket returns the inode of a descriptor that may be a TCP socket, and the
// tables to look for it in. Those are slow to read, so the protocol is asked first.
func (t thread) tcpSocket(fd int) (inode uint64, tables []string) {
	path := t.path("fd/" + strconv.Itoa(fd))
	digits, ok := strings.CutPrefix(readLink(path), "socket:[")
	if !ok {
		return 0, nil
	}
	inode = number([]byte(strings.TrimSuffix(digits, "]")), 10)
	var buf [32]byte
	n, err := unix.Getxattr(path, "system.sockprotoname", buf[:])
	switch protocol := buf[:max(n, 0)]; {
	case err != nil:
		return inode, []string{"net/tcp", "net/tcp6"}
	case bytes.Contains(protocol, []byte("TCPv6")): // Or MPTCPv6.
		return inode, []string{"net/tcp6"}
	case bytes.Contains(protocol, []byte("TCP")):
		return inode, []string{"net/tcp"}
	}
	return 0, nil
}

// readListeners reads the head of a socket table. Listeners come first, and the
// connections after them may run to many megabytes.
func readListeners(path string) (listeners, error) {
	fd, err := open(path)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	const stateListen = "0A"
	table := listeners{}
	var buf [4096]byte
	for held := 0; ; {
		n, err := unix.Read(fd, buf[held:])
		if n <= 0 {
			return table, err
		}
		text := buf[:held+n]
		whole := bytes.LastIndexByte(text, '\n') + 1
		for line := range bytes.Lines(text[:whole]) {
			// SLOT ADDRESS:PORT PEER STATE, five more fields, INODE
			var f [10][]byte
			if !split(line, f[:]) || string(f[0]) == "sl" {
				continue
			}
			if string(f[3]) != stateListen {
				return table, nil
			}
			_, port, _ := bytes.Cut(f[1], []byte(":"))
			table[number(f[9], 10)] = int(number(port, 16))
		}
		held = copy(buf[:], text[whole:])
	}
}
