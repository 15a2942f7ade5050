package keeper

import (
	"errors"
	"os"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/keeper/protocol"
)

// stdio is the keeper's side of a command's standard streams. A descriptor that
// is closed or unused is -1.
type stdio struct {
	out, in int
	// err is standard error, if that is kept apart from out.
	err int
	// terminal is the pty's slave side. Holding it lets the keeper see its mode
	// and its input queue, and keeps the pty alive while a program reopens it.
	terminal int
}

// commandEnds are the command's side of its standard streams. Without one for errors, they share the output.
type commandEnds struct{ in, out, err int }

func (e *commandEnds) list() []uintptr {
	if e.err < 0 {
		return []uintptr{uintptr(e.in), uintptr(e.out), uintptr(e.out)}
	}
	return []uintptr{uintptr(e.in), uintptr(e.out), uintptr(e.err)}
}

func (e *commandEnds) close() {
	closeFD(&e.in)
	closeFD(&e.out)
	closeFD(&e.err)
}

func noStdio() stdio { return stdio{out: -1, in: -1, err: -1, terminal: -1} }

// open makes the streams, and takes the caller's input out of files if it has
// handed that over. Whoever calls open closes the result, also after an error.
func (s *stdio) open(start *protocol.Start, files callerFiles) (ends commandEnds, err error) {
	ends = commandEnds{in: -1, out: -1, err: -1}
	if start.Terminal != nil {
		ends.in, ends.out, err = s.openTerminal(*start.Terminal)
	} else {
		ends.in = files.take(syscall.Stdin)
		err = s.openPipes(start, &ends)
	}
	for _, fd := range []int{s.out, s.err, s.in} {
		if err == nil && fd >= 0 {
			err = syscall.SetNonblock(fd, true)
		}
	}
	return ends, err
}

func (s *stdio) openPipes(start *protocol.Start, ends *commandEnds) (err error) {
	s.out, ends.out, err = pipe()
	if err == nil && start.Record.Streams.Apart {
		s.err, ends.err, err = pipe()
	}
	switch {
	case err != nil || ends.in >= 0:
	case start.OpenStdin || start.Stdin != nil:
		ends.in, s.in, err = pipe()
	default:
		ends.in, err = syscall.Open(os.DevNull, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	}
	return err
}

// output returns the descriptor from which one of the two streams is read.
func (s *stdio) output(stream int) *int {
	if stream == stderr {
		return &s.err
	}
	return &s.out
}

func (s *stdio) openTerminal(size jobdir.Size) (input, output int, err error) {
	master, slave, err := pty.Open()
	if err != nil {
		return -1, -1, err
	}
	defer master.Close()
	defer slave.Close()
	dup := func(file *os.File) int {
		fd, dupErr := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
		err = errors.Join(err, dupErr)
		return fd
	}
	s.out, s.in = dup(master), dup(master)
	s.terminal = dup(slave)
	input, output = dup(slave), dup(slave)
	if err != nil {
		return input, output, err
	}
	mode, err := s.mode()
	if err != nil {
		return input, output, err
	}
	mode.Iflag |= unix.IUTF8 // so that Backspace erases a whole character
	return input, output, errors.Join(unix.IoctlSetTermios(s.terminal, setTermios, mode), s.resize(size))
}

func (s *stdio) isTerminal() bool { return s.terminal >= 0 }

func (s *stdio) mode() (*unix.Termios, error) {
	return unix.IoctlGetTermios(s.terminal, getTermios)
}

func (s *stdio) resize(size jobdir.Size) error {
	window := unix.Winsize{Col: uint16(size.Cols), Row: uint16(size.Rows)}
	return unix.IoctlSetWinsize(s.terminal, unix.TIOCSWINSZ, &window)
}

// inputQueue is the descriptor through which unread input can be seen.
func (s *stdio) inputQueue() int {
	if s.isTerminal() {
		return s.terminal
	}
	return s.in
}

func (s *stdio) close() {
	closeFD(&s.out)
	closeFD(&s.err)
	closeFD(&s.in)
	closeFD(&s.terminal)
}
