package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/internal/api/wire"
)

// pipedInputWait is how long exec -d watches a pipe for data that is meant for the command.
const pipedInputWait = 200 * time.Millisecond

// refuseDetachedInput refuses input that is meant for a command in the background,
// which reads only what is written to it later.
func refuseDetachedInput(line string) error {
	inherited := inheritedFiles()
	for _, number := range wire.NamedDescriptors(line) {
		if inherited[number] != nil {
			return fmt.Errorf("-d cannot pass /dev/fd/%d on, so nothing was run; "+
				"put the <(...) inside the command's quotes", number)
		}
	}
	if isInputMeantForUs() {
		return errors.New("-d cannot pass this input on, so nothing was run; put the pipe or the redirection inside " +
			"the command's quotes, or add </dev/null")
	}
	return nil
}

// isInputMeantForUs tells `producer | drover` and `drover <file` from an input that this
// process has merely inherited, as in a `while read` loop, or that sshd holds open for it.
func isInputMeantForUs() bool {
	input, err := os.Stdin.Stat()
	if err != nil {
		return false
	}
	parents := fmt.Sprintf("/proc/%d/fd", os.Getppid())
	if isAt(input, filepath.Join(parents, "0")) {
		return false
	}
	if input.Mode().IsRegular() {
		offset, err := os.Stdin.Seek(0, io.SeekCurrent)
		return err == nil && offset == 0 && input.Size() > 0
	}
	if input.Mode()&fs.ModeSocket != 0 { // what Node gives a child in place of a pipe
		awaitInput()
		waiting, _, _ := unix.Recvfrom(syscall.Stdin, make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT)
		return waiting > 0
	}
	if input.Mode()&fs.ModeNamedPipe == 0 {
		return false
	}
	if events := awaitInput(); events != 0 {
		return events&unix.POLLIN != 0 // without it, the pipe has ended empty
	}
	// The writer is silent so far. Unless it is the parent, it is an earlier stage of a pipeline.
	held, err := os.ReadDir(parents)
	for _, entry := range held {
		if isAt(input, filepath.Join(parents, entry.Name())) {
			return false
		}
	}
	return err == nil
}

func isAt(file fs.FileInfo, path string) bool {
	other, err := os.Stat(path)
	return err == nil && os.SameFile(file, other)
}

// awaitInput returns poll's events for standard input, or 0 if there are none in time.
func awaitInput() int16 {
	polled := []unix.PollFd{{Fd: int32(syscall.Stdin), Events: unix.POLLIN}}
	for {
		if _, err := unix.Poll(polled, int(pipedInputWait.Milliseconds())); !errors.Is(err, unix.EINTR) {
			return polled[0].Revents
		}
	}
}
