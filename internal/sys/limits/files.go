package limits

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// The Go runtime raises a program's soft limit of open files to one below the hard limit, and gives the first
// value back to the program's children. It tells nobody that value, and the kernel knows only the raised one.

// RestoreOpenFiles gives this process the soft limit of open files that it was started with.
func RestoreOpenFiles() {
	_ = syscall.Exec("", nil, nil) // package syscall restores the limit, and only then finds no such program
}

// OpenFiles returns the soft limit of open files that a child of this process gets, or 0 if that is the
// process's own. Unless RestoreOpenFiles has been called, it may have to ask a child, once.
func OpenFiles() uint64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil || limit.Cur != limit.Max-1 {
		return 0
	}
	return openFilesOfChild()
}

var openFilesOfChild = sync.OnceValue(func() uint64 {
	reader, writer, err := os.Pipe()
	if err != nil {
		return 0
	}
	defer reader.Close()
	attributes := &os.ProcAttr{Env: []string{}, Files: []*os.File{nil, writer, nil}}
	shell, err := os.StartProcess("/bin/sh", []string{"sh", "-c", "ulimit -S -n"}, attributes)
	writer.Close()
	if err != nil {
		return 0
	}
	answer := make([]byte, 32)
	n, _ := reader.Read(answer) // no answer parses as 0
	_, _ = shell.Wait()
	soft, _ := strconv.ParseUint(strings.TrimSpace(string(answer[:n])), 10, 64)
	return soft
})
