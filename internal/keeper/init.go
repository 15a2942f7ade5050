package keeper

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/drover/drover/internal/keeper/protocol"
)

// initPrefix tells the init's complaints from bubblewrap's.
const initPrefix = "drover-init: "

// Init is process 1 of a sandbox. It starts the shell as a keeper would, tells
// the keeper of each ending, and stays for as long as any process does.
func Init() int {
	shell, err := startConfined()
	if err != nil {
		fmt.Fprintln(os.Stderr, initPrefix+err.Error())
		return 1
	}
	// Only now, or the shell would inherit it. Go's handlers undo the immunity that process 1 has.
	signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGABRT)
	tell(newsStarted)
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
		case pid == shell:
			shell = 0
			tell(uint32(status))
		case err == nil:
			tell(newsOrphanEnded)
		case !errors.Is(err, syscall.EINTR):
			return 0
		}
	}
}

func tell(news uint32) {
	_, _ = syscall.Write(newsFD, binary.NativeEndian.AppendUint32(nil, news)) // without its keeper, the sandbox is killed
}

func startConfined() (pid int, err error) {
	// The command must not reach this binary or the keeper's pipe through /proc/1.
	if err := forbidInspection(); err != nil {
		return 0, fmt.Errorf("cannot protect the sandbox's init: %w", err)
	}
	var c confined
	file := os.NewFile(programFD, "program")
	if err := errors.Join(json.NewDecoder(file).Decode(&c), file.Close()); err != nil {
		return 0, fmt.Errorf("cannot read the command in its sandbox: %w", err)
	}
	for _, want := range c.Program.Mounts {
		seen, isMount, err := protocol.Look(string(want.Path))
		same := seen.Device == want.Device && seen.Inode == want.Inode
		if err != nil || !isMount || same == want.Hides || want.ReadOnly && !seen.ReadOnly {
			return 0, fmt.Errorf("cannot make the sandbox, so nothing was run: %.300s changed meanwhile; try again", want.Path)
		}
	}
	syscall.CloseOnExec(binaryFD)
	syscall.CloseOnExec(newsFD)
	pid, err = syscall.ForkExec(c.Program.Path, c.Program.Args, &syscall.ProcAttr{
		Dir:   string(c.Program.Dir),
		Env:   strings.Split(string(c.Program.Env), "\x00"),
		Files: []uintptr{0, 1, 2}, // a script's descriptor is inherited
		Sys:   &syscall.SysProcAttr{Setsid: true, Setctty: c.Terminal},
	})
	if errors.Is(err, syscall.ENOENT) {
		return 0, fmt.Errorf("cannot start %.200s in %.200s: the sandbox hides one of them; give a workdir in the workspace", c.Program.Path, c.Program.Dir)
	} else if err != nil {
		return 0, explain(fmt.Sprintf("cannot start %.200s in %.200s", c.Program.Path, c.Program.Dir), err)
	}
	return pid, nil
}
