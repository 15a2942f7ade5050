package proctree

import (
	"encoding/binary"
	"io"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Environment returns the NAME=value entries that a process was started with.
func Environment(pid int) ([]string, error) {
	// The kernel gives the count of arguments, the program's path, padding up to a multiple of 8, the arguments
	// and the environment. An empty string ends the environment.
	raw, err := unix.SysctlRaw("kern.procargs2", pid)
	if err != nil {
		return nil, err
	}
	if len(raw) < 4 {
		return nil, io.ErrUnexpectedEOF
	}
	count := int(binary.NativeEndian.Uint32(raw))
	path, rest, _ := strings.Cut(string(raw[4:]), "\x00")
	rest = rest[min(7-len(path)%8, len(rest)):]
	fields := strings.Split(rest, "\x00")
	entries := fields[min(count, len(fields)):]
	if end := slices.Index(entries, ""); end >= 0 {
		entries = entries[:end]
	}
	return entries, nil
}
