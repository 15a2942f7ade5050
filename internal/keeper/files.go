package keeper

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// closedFD, in the list of a new process's descriptors, leaves that number closed.
const closedFD = ^uintptr(0)

// callerFiles are the descriptors that a caller has handed over, by the number that each has in the caller.
type callerFiles struct {
	fds map[int]int
	// copies maps the caller's duplicates of its output, as after 3>&1, to the number of that output.
	copies map[int]int
}

// newCallerFiles pairs the descriptors that came with a start with the numbers that it lists.
func newCallerFiles(numbers, received []int) (callerFiles, error) {
	if len(numbers) != len(received) {
		for _, fd := range received {
			closeFD(&fd)
		}
		return callerFiles{}, errors.New("cannot receive the caller's descriptors: no more are allowed (ulimit -n)")
	}
	files := callerFiles{fds: map[int]int{}, copies: map[int]int{}}
	for i, number := range numbers {
		files.fds[number] = received[i]
	}
	return files, nil
}

// take removes a descriptor, which the caller of take then owns. It returns -1 if there is none.
func (f callerFiles) take(number int) int {
	fd, ok := f.fds[number]
	if !ok {
		return -1
	}
	delete(f.fds, number)
	return fd
}

// takeOutput is take for an output that the keeper relays. The command is to write
// to its duplicates through the keeper too, or those writes would overtake the others.
func (f callerFiles) takeOutput(number int) int {
	output := f.take(number)
	for extra, fd := range f.fds {
		if extra > syscall.Stderr && writesToSame(fd, output) {
			syscall.Close(f.take(extra))
			f.copies[extra] = number
		}
	}
	return output
}

func writesToSame(fd, output int) bool {
	var a, b syscall.Stat_t
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil || flags&unix.O_ACCMODE != unix.O_WRONLY {
		return false
	}
	if syscall.Fstat(fd, &a) != nil || syscall.Fstat(output, &b) != nil {
		return false
	}
	return a.Dev == b.Dev && a.Ino == b.Ino
}

// placeExtras adds the descriptors above standard error to a new process's list, each under its own number.
func (f callerFiles) placeExtras(list []uintptr) []uintptr {
	for number, fd := range f.fds {
		if number > syscall.Stderr {
			list = place(list, number, uintptr(fd))
		}
	}
	for number, output := range f.copies {
		list = place(list, number, list[output])
	}
	return list
}

func place(list []uintptr, number int, fd uintptr) []uintptr {
	for len(list) <= number {
		list = append(list, closedFD)
	}
	list[number] = fd
	return list
}

func (f callerFiles) close() {
	for number := range f.fds {
		syscall.Close(f.take(number))
	}
}
