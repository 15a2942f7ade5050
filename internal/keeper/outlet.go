package keeper

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// maxFetched is how much of a stream waits for one fetch before the command is held up.
const maxFetched = 512 << 10

// outlet is one output stream on its way to the command's caller. The zero value is closed.
type outlet struct {
	isOpen bool
	// fd is the caller's descriptor, or -1 if the caller fetches.
	fd int
	// mayBlock says that fd is in blocking mode. The mode is shared with the
	// caller's other processes, so the keeper must not change it.
	mayBlock bool
	// isFile says that fd is a regular file, which the command could also be reading.
	isFile   bool
	feedback feedback

	pending []byte
	passed  int64 // the bytes that the caller has
	owed    int64 // the bytes that it must have before the command's ending is published
	movedAt time.Time
}

func fetchedOutlet() outlet { return outlet{isOpen: true, fd: -1} }

// writtenOutlet takes over one of the caller's descriptors.
func writtenOutlet(fd int) outlet {
	var info syscall.Stat_t
	_ = syscall.Fstat(fd, &info) // a descriptor of unknown kind is written with care
	switch info.Mode & syscall.S_IFMT {
	case syscall.S_IFREG:
		return outlet{isOpen: true, fd: fd, isFile: true}
	case syscall.S_IFIFO:
		if own, err := reopenNonblocking(fd); err == nil {
			closeFD(&fd)
			return outlet{isOpen: true, fd: own}
		}
	}
	return outlet{isOpen: true, fd: fd, mayBlock: true}
}

// hasRoom reports whether more of the stream may be read from the command.
func (o *outlet) hasRoom() bool {
	if o.fd < 0 {
		return len(o.pending) < maxFetched
	}
	return len(o.pending) == 0
}

func (o *outlet) add(data []byte) {
	if o.isOpen {
		o.pending = append(o.pending, data...)
	}
}

// write passes on as much as the caller's descriptor takes without blocking.
func (o *outlet) write(now time.Time) error {
	if o.fd < 0 {
		return nil
	}
	written := 0
	defer func() { o.free(now, written) }()
	for written < len(o.pending) {
		n, err := o.writeSome(o.pending[written:])
		if wouldBlock(err) {
			return nil
		}
		if err != nil {
			return err
		}
		written += n
	}
	return nil
}

func (o *outlet) writeSome(data []byte) (int, error) {
	if o.mayBlock {
		if !isWritable(o.fd) {
			return 0, syscall.EAGAIN
		}
		data = data[:min(len(data), pipeBuf)]
	}
	return syscall.Write(o.fd, data)
}

func isWritable(fd int) bool {
	var set unix.FdSet
	set.Set(fd)
	ready, _ := unix.Select(fd+1, nil, &set, nil, &unix.Timeval{}) // after an error, the loop's own select tries again
	return ready > 0
}

// acknowledge frees what a caller that fetches has received.
func (o *outlet) acknowledge(now time.Time, received int64) {
	o.free(now, int(min(received-o.passed, int64(len(o.pending)))))
}

func (o *outlet) free(now time.Time, count int) {
	if count <= 0 {
		return
	}
	o.pending = o.pending[:copy(o.pending, o.pending[count:])]
	o.passed += int64(count)
	o.movedAt = now
}

// owe makes all that is pending due before the command's ending.
func (o *outlet) owe(now time.Time) {
	o.owed = o.passed + int64(len(o.pending))
	o.movedAt = now
}

func (o *outlet) isBehind() bool { return o.isOpen && o.passed < o.owed }

func (o *outlet) close() {
	if o.isOpen {
		closeFD(&o.fd)
	}
	*o = outlet{}
}
