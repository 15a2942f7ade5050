// Package peek reads ahead in a file, pipe or socket without using anything up,
// so that input which turns out not to be wanted is still there for the next reader.
package peek

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

// Source is a descriptor that can be read ahead. It does not own the descriptor.
type Source struct {
	fd   int
	kind uint32
}

// Open returns nil for a descriptor that cannot be read ahead, such as a terminal's.
func Open(fd int) *Source {
	var info unix.Stat_t
	if unix.Fstat(fd, &info) != nil {
		return nil
	}
	kind := uint32(info.Mode) & unix.S_IFMT //nolint:unconvert // Mode is narrower on macOS
	if kind == unix.S_IFREG || kind == unix.S_IFSOCK || kind == unix.S_IFIFO && canPeekPipes {
		return &Source{fd: fd, kind: kind}
	}
	return nil
}

// Peek is Read, except that the next call returns the same bytes, until they are skipped.
func (s *Source) Peek(buffer []byte) (int, error) {
	for {
		n, err := s.peekOnce(buffer)
		switch {
		case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EINTR):
			input := []unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLIN}}
			_, _ = unix.Poll(input, -1) // the next attempt finds any fault
		case err != nil:
			return 0, err
		case n == 0:
			return 0, io.EOF
		default:
			return n, nil
		}
	}
}

func (s *Source) peekOnce(buffer []byte) (int, error) {
	switch s.kind {
	case unix.S_IFIFO:
		return peekPipe(s.fd, buffer)
	case unix.S_IFSOCK:
		n, _, err := unix.Recvfrom(s.fd, buffer, unix.MSG_PEEK)
		return n, err
	}
	offset, err := unix.Seek(s.fd, 0, io.SeekCurrent)
	if err != nil {
		return 0, err
	}
	return unix.Pread(s.fd, buffer, offset)
}

// Skip uses up bytes that Peek has returned.
func (s *Source) Skip(count int) error {
	if s.kind == unix.S_IFREG {
		_, err := unix.Seek(s.fd, int64(count), io.SeekCurrent)
		return err
	}
	for discarded := make([]byte, count); len(discarded) > 0; {
		n, err := unix.Read(s.fd, discarded)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if n <= 0 {
			return err
		}
		discarded = discarded[n:]
	}
	return nil
}
