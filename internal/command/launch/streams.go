package launch

import (
	"syscall"

	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/command/shell"
	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/keeper/protocol"
)

// Join connects a planned command to the streams of the caller that waits for it.
// What cannot be joined by a descriptor is left to exec.input and exec.fetch.
func Join(caller api.Streams, line string, start *protocol.Start) error {
	streams := FetchedStreams(caller, start.Record.Terminal)
	confined := start.Record.Rights.Confined
	handed := api.Descriptors{}
	for number, fd := range caller.Descriptors {
		switch {
		case number == syscall.Stdout || number == syscall.Stderr:
		case number == syscall.Stdin && start.Record.Terminal:
		case confined && !suitsSandbox(number, fd):
		default:
			handed[number] = fd
		}
	}
	_, streams.Input = handed[syscall.Stdin]

	stdout, hasStdout := caller.Descriptors[syscall.Stdout]
	stderr, hasStderr := caller.Descriptors[syscall.Stderr]
	if streams.Output != "" && hasStdout && (hasStderr || !streams.Apart) {
		streams.Output = jobdir.Written
		handed[syscall.Stdout] = stdout
		if streams.Apart {
			handed[syscall.Stderr] = stderr
		}
	}
	if err := shell.MoveScript(&start.Program, handed); err != nil {
		return invalid("%v", err)
	}
	start.Record.Streams = streams
	start.Handed = handed
	return RequireHanded(caller, line, handed, "a sandbox, which takes only pipes, numbered 7 or more")
}

// FetchedStreams are the streams that a caller has asked for, when none of its descriptors can be used.
func FetchedStreams(caller api.Streams, terminal bool) jobdir.Streams {
	if caller.Output == "" {
		return jobdir.Streams{}
	}
	return jobdir.Streams{Output: jobdir.Fetched, Apart: caller.Output == wire.OutputApart && !terminal}
}

// suitsSandbox lets only pipes in. Through /proc/self/fd, a command could open
// a file or a folder again with rights that its sandbox withholds.
func suitsSandbox(number, fd int) bool {
	var info syscall.Stat_t
	isPipe := syscall.Fstat(fd, &info) == nil && info.Mode&syscall.S_IFMT == syscall.S_IFIFO
	return isPipe && (number == syscall.Stdin || number >= protocol.FirstSandboxExtra)
}

// RequireHanded refuses a command that names one of its caller's descriptors which it would not get.
func RequireHanded(caller api.Streams, line string, handed api.Descriptors, place string) error {
	for _, number := range wire.NamedDescriptors(line) {
		_, offered := caller.Descriptors[number]
		_, isHanded := handed[number]
		if offered && !isHanded && number > syscall.Stderr {
			const format = "cannot pass /dev/fd/%d into %s, so nothing was run; give that data on standard input"
			return invalid(format, number, place)
		}
	}
	return nil
}
