package keeper

import (
	"errors"
	"syscall"
)

// closedFD, in the list of a new process's descriptors, leaves that number closed.
const closedFD = ^uintptr(0)

// callerFiles are the descriptors that a caller has handed over, by the number that each has in the caller.
type callerFiles map[int]int

// newCallerFiles pairs the descriptors that came with a start with the numbers that it lists.
func newCallerFiles(numbers, received []int) (callerFiles, error) {
	if len(numbers) != len(received) {
		for _, fd := range received {
			closeFD(&fd)
		}
		return nil, errors.New("cannot receive the caller's descriptors: no more are allowed (ulimit -n)")
	}
	files := callerFiles{}
	for i, number := range numbers {
		files[number] = received[i]
	}
	return files, nil
}

// take removes a descriptor, which the caller of take then owns. It returns -1 if there is none.
func (f callerFiles) take(number int) int {
	fd, ok := f[number]
	if !ok {
		return -1
	}
	delete(f, number)
	return fd
}

// placeExtras adds the descriptors above standard error to a new process's list, each under its own number.
func (f callerFiles) placeExtras(list []uintptr) []uintptr {
	for number, fd := range f {
		if number > syscall.Stderr {
			list = place(list, number, uintptr(fd))
		}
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
	for _, fd := range f {
		closeFD(&fd)
	}
	clear(f)
}
