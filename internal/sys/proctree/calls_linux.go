package proctree

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// kernelShowsCalls is true where this file can tell what a thread sleeps in.
var kernelShowsCalls = sync.OnceValue(func() bool {
	return (runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64") &&
		unix.Access("/proc/self/syscall", unix.F_OK) == nil
})

// thread reads a thread's own files, which still work when the first thread of
// its process has ended.
type thread struct{ pid, tid int }

func (t thread) path(name string) string { return taskPath(t.pid, t.tid, name) }

// call is the system call that a thread sleeps in.
type call struct {
	number int
	args   [6]uint64
}

// noCall stands for a thread that is running, or asleep outside any call.
const noCall = -1

func (t thread) call() (call, error) {
	var buf [256]byte
	text, err := readStart(t.path("syscall"), buf[:])
	if err != nil {
		return call{}, err
	}
	// The number, six arguments, the stack pointer and the program counter.
	var f [9][]byte
	if !split(text, f[:]) {
		return call{number: noCall}, nil
	}
	if number(f[7], 0)>>32 == 0 {
		// So low a stack is a 32-bit program's, whose calls have other numbers.
		return call{}, unix.ENOEXEC
	}
	c := call{number: int(number(f[0], 10))}
	for i := range c.args {
		c.args[i] = number(f[1+i], 0)
	}
	if c.number == unix.SYS_RESTART_SYSCALL {
		c.number = t.restartedCall()
	}
	return c, nil
}

// restartedCall names the call that a thread resumed after it was stopped and
// continued. The arguments are still in place, but the number is lost.
func (t thread) restartedCall() int {
	var buf [128]byte
	function, _ := readStart(t.path("wchan"), buf[:])
	switch {
	case bytes.Contains(function, []byte("poll")):
		return sysPoll
	case bytes.Contains(function, []byte("futex")):
		return unix.SYS_FUTEX
	}
	return unix.SYS_NANOSLEEP
}

// wait is what will end a thread's sleep.
type wait struct {
	// reads and writes are the descriptors it wants to become ready.
	reads, writes []int
	timer         timer
}

type timer int

const (
	noTimer timer = iota
	// lockTimer limits a wait for another thread, as in a runtime's housekeeping.
	lockTimer
	// eventTimer limits a wait for descriptors or signals.
	eventTimer
	// sleepTimer is the whole point of the call.
	sleepTimer
)

func timerIf(set bool, kind timer) timer {
	if set {
		return kind
	}
	return noTimer
}

// maxWatched bounds the descriptors of one select, poll or epoll set.
const maxWatched = 4096

// decode says what c waits for. A call not named here, such as wait4 or pause,
// waits for another process, and shows no work of its own.
func (t thread) decode(c call) (w wait, err error) {
	a := c.args
	fd := func(i int) []int { return []int{int(int32(a[i]))} }
	switch c.number {
	case unix.SYS_READ, unix.SYS_READV, unix.SYS_PREADV2, unix.SYS_RECVFROM, unix.SYS_RECVMSG:
		return wait{reads: fd(0)}, nil
	case unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_PWRITEV2, unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_CONNECT:
		return wait{writes: fd(0)}, nil
	case unix.SYS_VMSPLICE:
		return wait{reads: fd(0), writes: fd(0)}, nil
	case unix.SYS_SPLICE:
		return wait{reads: fd(0), writes: fd(2)}, nil
	case unix.SYS_TEE:
		return wait{reads: fd(0), writes: fd(1)}, nil
	case unix.SYS_SENDFILE:
		return wait{reads: fd(1), writes: fd(0)}, nil
	case unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP:
		return wait{timer: sleepTimer}, nil
	case unix.SYS_FUTEX:
		return wait{timer: timerIf(a[3] != 0, lockTimer)}, nil
	case unix.SYS_RT_SIGTIMEDWAIT:
		return wait{timer: timerIf(a[2] != 0, eventTimer)}, nil
	case sysSelect, unix.SYS_PSELECT6:
		if w.reads, err = t.selectSet(a[1], uint32(a[0])); err == nil {
			w.writes, err = t.selectSet(a[2], uint32(a[0]))
		}
	case sysPoll, unix.SYS_PPOLL:
		w, err = t.pollSet(a[0], uint32(a[1]))
	case sysEpollWait, unix.SYS_EPOLL_PWAIT, unix.SYS_EPOLL_PWAIT2:
		w, err = t.epollSet(int(int32(a[0])))
	default:
		return wait{}, nil
	}
	if len(w.reads)+len(w.writes) == 0 {
		w.timer = timerIf(c.hasTimeout(), sleepTimer)
	} else {
		w.timer = timerIf(c.hasTimeout(), eventTimer)
	}
	return w, err
}

// copies is true of the calls that move bytes from one descriptor to another,
// and so may be waiting for either.
func (c call) copies() bool {
	switch c.number {
	case unix.SYS_SPLICE, unix.SYS_VMSPLICE, unix.SYS_TEE, unix.SYS_SENDFILE:
		return true
	}
	return false
}

// hasTimeout is for the select, poll and epoll families, which take either
// milliseconds (negative for none) or a pointer.
func (c call) hasTimeout() bool {
	switch c.number {
	case sysPoll:
		return int32(c.args[2]) >= 0
	case sysEpollWait, unix.SYS_EPOLL_PWAIT:
		return int32(c.args[3]) >= 0
	case unix.SYS_PPOLL:
		return c.args[2] != 0
	case unix.SYS_EPOLL_PWAIT2:
		return c.args[3] != 0
	}
	return c.args[4] != 0
}

func (t thread) selectSet(address uint64, count uint32) ([]int, error) {
	if address == 0 {
		return nil, nil
	}
	if count > maxWatched {
		return nil, unix.E2BIG
	}
	set, err := t.memory(address, int(count+7)/8)
	if err != nil {
		return nil, err
	}
	var fds []int
	for fd := range int(count) {
		if set[fd/8]>>(fd%8)&1 != 0 {
			fds = append(fds, fd)
		}
	}
	return fds, nil
}

func (t thread) pollSet(address uint64, count uint32) (wait, error) {
	if count > maxWatched {
		return wait{}, unix.E2BIG
	}
	const entrySize = 8 // struct pollfd
	set, err := t.memory(address, int(count)*entrySize)
	var w wait
	for ; len(set) > 0; set = set[entrySize:] {
		if fd := int32(binary.NativeEndian.Uint32(set)); fd >= 0 {
			w.watch(int(fd), uint64(binary.NativeEndian.Uint16(set[4:])))
		}
	}
	return w, err
}

// epollSet is empty for a descriptor of any other kind.
func (t thread) epollSet(fd int) (wait, error) {
	var buf [1024]byte
	text, err := readAll(t.path("fdinfo/"+strconv.Itoa(fd)), buf[:])
	var w wait
	for line := range bytes.Lines(text) {
		// tfd: DESCRIPTOR events: MASK
		var f [4][]byte
		if !split(line, f[:]) || string(f[0]) != "tfd:" {
			continue
		}
		events := number(f[3], 16)
		if events&unix.EPOLLET != 0 {
			// Edge-triggered loops ask for this once, with nothing to write.
			events &^= unix.EPOLLOUT
		}
		w.watch(int(number(f[1], 10)), events)
	}
	return w, err
}

// watch takes the events of poll or epoll, which share these bits.
func (w *wait) watch(fd int, events uint64) {
	if events&(unix.EPOLLIN|unix.EPOLLRDNORM) != 0 {
		w.reads = append(w.reads, fd)
	}
	if events&unix.EPOLLOUT != 0 {
		w.writes = append(w.writes, fd)
	}
}

func (t thread) memory(address uint64, size int) ([]byte, error) {
	if size == 0 {
		return nil, nil
	}
	fd, err := open(t.path("mem"))
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	// On arm64 the top byte of a pointer may be a tag.
	const addressMask = 1<<56 - 1
	buf := make([]byte, size)
	if n, _ := unix.Pread(fd, buf, int64(address&addressMask)); n != size {
		return nil, unix.EFAULT
	}
	return buf, nil
}

// file identifies what a descriptor is open on.
type file struct {
	kind                      uint16
	filesystem, inode, device uint64
}

func fileAt(dir int, path string) (file, error) {
	// Cached attributes will do, and a dead network mount must not hang the caller.
	var st unix.Statx_t
	err := unix.Statx(dir, path, unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE|unix.STATX_INO, &st)
	return file{
		kind:       st.Mode & unix.S_IFMT,
		filesystem: unix.Mkdev(st.Dev_major, st.Dev_minor),
		inode:      st.Ino,
		device:     unix.Mkdev(st.Rdev_major, st.Rdev_minor),
	}, err
}

// mayBeEpoll is true of anonymous files, which have no kind or pass for regular.
func (f file) mayBeEpoll() bool { return f.kind == 0 || f.kind == unix.S_IFREG }

func (t thread) file(fd int) (file, error) {
	return fileAt(unix.AT_FDCWD, t.path("fd/"+strconv.Itoa(fd)))
}
