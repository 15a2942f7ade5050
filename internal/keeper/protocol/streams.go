package protocol

import "syscall"

// MaxExtras bounds the descriptors that a caller hands to a command besides its three standard ones.
const MaxExtras = 64

// RightsBytes is room for the control message that carries them all.
const RightsBytes = 4*(3+MaxExtras) + 64

// ParseRights returns the descriptors in a socket's control messages.
func ParseRights(control []byte) (fds []int) {
	messages, _ := syscall.ParseSocketControlMessage(control) // the kernel wrote them
	for _, message := range messages {
		rights, _ := syscall.ParseUnixRights(&message) // a message of another kind has none
		fds = append(fds, rights...)
	}
	return fds
}

// FirstSandboxExtra is the lowest number under which a confined command can
// inherit a descriptor. The sandbox is set up through those below it.
const FirstSandboxExtra = 7

// Fetch asks for the output that a keeper holds for the command's caller. Each
// number is how many bytes of that stream the caller has, which the keeper then frees.
type Fetch struct {
	Stdout int64 `json:"stdout,omitempty"`
	Stderr int64 `json:"stderr,omitempty"`
}

// Fetched answers a Fetch, once there is output or no more will come.
type Fetched struct {
	Stdout []byte `json:"stdout,omitempty"`
	Stderr []byte `json:"stderr,omitempty"`
	Ended  bool   `json:"ended,omitempty"`
}
