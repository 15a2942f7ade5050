package keeper

import (
	"errors"
	"os"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/drover/drover/internal/jobdir"
	"github.com/drover/drover/internal/keeper/protocol"
)

// stdio is the keeper's side of a command's standard streams. A descriptor that
// is closed or unused is -1.
type stdio struct {
	out, in int
	// terminal is the pty's slave side. Holding it lets the keeper see its mode
	// and its input queue, and keeps the pty alive while a program reopens it.
	terminal int
}

// open makes the streams, and returns the command's input and output ends, which
// the caller closes.
func (s *stdio) open(start *protocol.Start) (stdin, stdout int, err error) {
	*s = stdio{out: -1, in: -1, terminal: -1}
	if start.Terminal != nil {
		stdin, stdout, err = s.openTerminal(*start.Terminal)
	} else {
		stdin, stdout, err = s.openPipes(start.OpenStdin || start.Stdin != nil)
	}
	for _, fd := range []int{s.out, s.in} {
		if err == nil && fd >= 0 {
			err = syscall.SetNonblock(fd, true)
		}
	}
	return stdin, stdout, err
}

func (s *stdio) openPipes(input bool) (stdin, stdout int, err error) {
	if s.out, stdout, err = pipe(); err != nil {
		return -1, -1, err
	}
	if input {
		stdin, s.in, err = pipe()
	} else {
		stdin, err = syscall.Open(os.DevNull, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	}
	return stdin, stdout, err
}

func (s *stdio) openTerminal(size jobdir.Size) (stdin, stdout int, err error) {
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
	s.out, s.in, s.terminal, stdin, stdout = dup(master), dup(master), dup(slave), dup(slave), dup(slave)
	if err != nil {
		return stdin, stdout, err
	}
	mode, err := s.mode()
	if err != nil {
		return stdin, stdout, err
	}
	mode.Iflag |= unix.IUTF8 // so that Backspace erases a whole character
	return stdin, stdout, errors.Join(unix.IoctlSetTermios(s.terminal, setTermios, mode), s.resize(size))
}

func (s *stdio) isTerminal() bool { return s.terminal >= 0 }

func (s *stdio) mode() (*unix.Termios, error) {
	return unix.IoctlGetTermios(s.terminal, getTermios)
}

func (s *stdio) resize(size jobdir.Size) error {
	return unix.IoctlSetWinsize(s.terminal, unix.TIOCSWINSZ, &unix.Winsize{Col: uint16(size.Cols), Row: uint16(size.Rows)})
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
	closeFD(&s.in)
	closeFD(&s.terminal)
}
