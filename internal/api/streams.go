package api

import "syscall"

// Streams is what a caller offers to the command that it waits for.
type Streams struct {
	// Output is the value of wire.OutputHeader.
	Output string
	// Descriptors belong to the transport, which closes them after the call at the latest.
	Descriptors Descriptors
}

// Descriptors are open files that a caller has handed over, by the number that its command is to have for each.
type Descriptors map[int]int

// Close closes them all. It may be called again.
func (d Descriptors) Close() {
	for _, fd := range d {
		syscall.Close(fd)
	}
	clear(d)
}
