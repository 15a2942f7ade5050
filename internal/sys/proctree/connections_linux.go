package proctree

import (
	"slices"

	"golang.org/x/sys/unix"
)

// socket is a descriptor that a thread is waiting to read.
type socket struct {
	thread thread
	fd     int
}

// awaitsConnection reports whether the tree would go on if another program spoke to it.
// A TCP socket counts in any member, since ssh may leave its own to a proxy command. Other sockets
// count only beside the input: a program that waits for an agent may be waiting for that agent's prompt.
// If no member reads the input, only a local socket counts, since only that can have passed the input on.
func (s *sample) awaitsConnection() bool {
	return slices.ContainsFunc(s.sockets, func(each socket) bool {
		_, tables := each.thread.tcpSocket(each.fd)
		isTCP := len(tables) > 0
		if len(s.readers) == 0 {
			return !isTCP && each.hasNamedPeer()
		}
		inReader := slices.ContainsFunc(s.readers, func(p Process) bool { return p.PID == each.thread.pid })
		return isTCP || inReader && each.hasNamedPeer()
	})
}

// hasNamedPeer tells a connection to a server from the socket pair with which an event loop wakes itself.
func (s socket) hasNamedPeer() bool {
	process, err := unix.PidfdOpen(s.thread.pid, 0)
	if err != nil {
		return false
	}
	defer unix.Close(process)
	fd, err := unix.PidfdGetfd(process, s.fd, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	peer, _ := unix.Getpeername(fd) // nil if it is not connected
	switch peer := peer.(type) {
	case *unix.SockaddrInet4, *unix.SockaddrInet6:
		return true
	case *unix.SockaddrUnix:
		return peer.Name != "" && peer.Name != "@"
	}
	return false
}
