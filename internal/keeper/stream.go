package keeper

import (
	"os"
	"syscall"
	"time"

	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/keeper/spool"
)

const (
	// maxUncommitted is far above the longest line that an agent writes.
	maxUncommitted = 256 << 20
	// diskRetry is the time between attempts to store what a full disk refused.
	diskRetry = 250 * time.Millisecond
)

// stream is a standard output that is a protocol. Unlike a log it may lose
// nothing, so when there is no room the keeper stops reading and the program waits.
type stream struct {
	fd        int
	dir       string
	spool     *spool.Writer
	committed int64
}

// openStream returns a stream in a job folder, and the end that the program writes to.
func openStream(folder string) (_ *stream, writeEnd int, err error) {
	s := &stream{dir: jobdir.StreamDir(folder)}
	s.spool = spool.NewWriter(s.dir, 2*maxUncommitted)
	_ = os.Mkdir(s.dir, 0o700) // watch tries again
	if s.fd, writeEnd, err = pipe(); err == nil {
		err = syscall.SetNonblock(s.fd, true)
	}
	return s, writeEnd, err
}

// watch asks for more output if there is room for it.
func (s *stream) watch(now time.Time, next *events) {
	if s.spool.Behind() {
		_ = os.MkdirAll(s.dir, 0o700) // Flush fails if this did
		s.spool.Flush()
	}
	if s.spool.Behind() {
		next.wake(now.Add(diskRetry))
	} else if s.spool.Extent().Size-s.committed < maxUncommitted {
		next.read(s.fd)
	}
}

// capture moves one read to the spool: no more than that can hold back from a full disk.
func (s *stream) capture(buffer []byte) int {
	n, err := syscall.Read(s.fd, buffer[:spool.MaxUnsaved])
	if n <= 0 {
		if !wouldBlock(err) {
			closeFD(&s.fd)
		}
		return 0
	}
	s.spool.Append(buffer[:n])
	return n
}

// finish takes what is left in the pipe, once nothing can write to it.
func (s *stream) finish(buffer []byte) {
	for total, n := 0, 1; s.fd >= 0 && n > 0 && total <= largePipe; total += n {
		n = s.capture(buffer)
	}
	closeFD(&s.fd)
}

// commit frees the output that the daemon will never read again. It is not masked, so
// what shares a segment with unread output is overwritten.
func (s *stream) commit(offset int64) {
	s.spool.DropBefore(offset)
	s.spool.Erase(s.committed, offset)
	s.committed = max(s.committed, offset)
}

// secretFile returns a pipe that holds a credential and then ends. It zeroes the credential.
func secretFile(secret []byte) (int, error) {
	defer clear(secret)
	readEnd, writeEnd, err := pipe()
	if err != nil {
		return -1, err
	}
	defer syscall.Close(writeEnd)
	n := 0
	if err = syscall.SetNonblock(writeEnd, true); err == nil {
		n, err = syscall.Write(writeEnd, secret)
	}
	if err == nil && n < len(secret) {
		err = syscall.EMSGSIZE
	}
	if err != nil {
		closeFD(&readEnd)
	}
	return readEnd, err
}
