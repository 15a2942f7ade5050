// Package proctree finds the processes of a command, signals them without
// hitting a reused pid, and asks the kernel what they are waiting for.
//
// Every keeper links it, so it imports little, starts no goroutine and never
// sleeps.
package proctree

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"syscall"
	"unicode"
)

// ID names one process within one boot.
type ID struct {
	PID int `json:"pid"`
	// Start is the kernel's start time, in the kernel's own unit, so a reused
	// pid is another ID.
	Start uint64 `json:"start"`
}

// Identify returns the ID of the process that has pid now, even a zombie. If
// there is none, the error is syscall.ESRCH.
func Identify(pid int) (ID, error) {
	e, err := lookup(pid)
	if err != nil {
		return ID{}, fmt.Errorf("cannot identify process %d: %w", pid, err)
	}
	return e.ID, nil
}

// Alive is false only when the process is provably gone, a zombie, or replaced
// by another. Failing to look, for want of a descriptor say, is no proof.
func (id ID) Alive() bool {
	return !gone(id.verify())
}

// Signal sends sig to this process, never to a later one with its pid. A
// process that is gone is no error.
func (id ID) Signal(sig syscall.Signal) error {
	if err := id.signal(sig); err != nil && !gone(err) {
		return fmt.Errorf("cannot signal process %d: %w", id.PID, err)
	}
	return nil
}

// signalByPID is for systems without process handles. To hit a stranger, the
// pid would have to be freed and used again between two system calls.
func (id ID) signalByPID(sig syscall.Signal) error {
	if err := id.verify(); err != nil {
		return err
	}
	return syscall.Kill(id.PID, sig)
}

// verify returns nil if the process lives, ESRCH if it does not, and another
// error if that cannot be told.
func (id ID) verify() error {
	e, err := lookup(id.PID)
	if err == nil && (e.ID != id || e.zombie) {
		return syscall.ESRCH
	}
	return err
}

// lookup fails with ESRCH only if no process has pid. The process table may
// hide other users' processes, so kill(2) has the last word on that.
func lookup(pid int) (entry, error) {
	if pid <= 0 || pid > math.MaxInt32 {
		return entry{}, syscall.ESRCH
	}
	e, err := readEntry(pid)
	if err != nil && gone(syscall.Kill(pid, 0)) {
		err = syscall.ESRCH
	}
	return e, err
}

func gone(err error) bool { return errors.Is(err, syscall.ESRCH) }

// outOfSight tells a process that has ended or is hidden from a failure to look.
func outOfSight(err error) bool {
	return gone(err) || errors.Is(err, syscall.ENOENT) || denied(err)
}

func denied(err error) bool {
	return errors.Is(err, syscall.EACCES) || errors.Is(err, syscall.EPERM)
}

const maxCommandLine = 200

// CommandLine returns the arguments of pid joined by spaces, for display: valid
// UTF-8 without control characters, at most 200 bytes. It falls back to the
// program's name, and is empty if the process is gone.
func CommandLine(pid int) string {
	return displayable(arguments(pid))
}

func displayable(raw string) string {
	// Map also replaces each byte that is not UTF-8 with U+FFFD.
	line := strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, raw))
	if len(line) > maxCommandLine {
		line = strings.ToValidUTF8(line[:maxCommandLine], "")
	}
	return line
}
