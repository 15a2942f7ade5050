package inside

import (
	"errors"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func init() {
	if _, asked := syscall.Getenv(roleVariable); !asked || syscall.Getpid() != 1 {
		return
	}
	shell, err := start()
	if err != nil {
		// If this write fails, the keeper still sees that nothing started.
		_, _ = syscall.Write(syscall.Stderr, []byte(Complaint+err.Error()+"\n"))
		syscall.Exit(1)
	}
	tell(newsStarted)
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
		case pid == shell:
			shell = 0
			tell(uint32(status))
		case err == nil:
			tell(NewsOrphanEnded)
		case !errors.Is(err, syscall.EINTR):
			syscall.Exit(0)
		}
	}
}

func tell(news uint32) {
	// This fails only if the keeper is gone, and then the sandbox is killed.
	_, _ = syscall.Write(newsFD, (*[NewsBytes]byte)(unsafe.Pointer(&news))[:])
}

func start() (pid int, err error) {
	// The command must not reach this binary or the keeper's pipe through /proc/1.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return 0, errors.New("cannot protect the sandbox's init: " + err.Error())
	}
	dropHandlers()
	plan, err := readPlan()
	if err != nil {
		return 0, errors.New("cannot read the command in its sandbox: " + err.Error())
	}
	for _, mount := range plan.Mounts {
		if path, ok := isInPlace(mount); !ok {
			cause := path + " changed meanwhile; try again"
			return 0, errors.New("cannot make the sandbox, so nothing was run: " + cause)
		}
	}
	for fd := binaryFD; fd <= newsFD; fd++ {
		syscall.CloseOnExec(fd)
	}
	pid, err = syscall.ForkExec(plan.Path, plan.Args, &syscall.ProcAttr{
		Dir: plan.Dir, Env: plan.Env, Files: []uintptr{0, 1, 2},
		Sys: &syscall.SysProcAttr{Setsid: true, Setctty: plan.Terminal},
	})
	if errors.Is(err, syscall.ENOENT) {
		err = errors.New("the sandbox hides one of them; give a workdir in the workspace")
	}
	if err != nil {
		return 0, errors.New("cannot start " + plan.Path + " in " + plan.Dir + ": " + err.Error())
	}
	return pid, nil
}

// dropHandlers takes away Go's handlers. Process 1 gets no signal that it does not handle.
func dropHandlers() {
	const lastStandard, maskBytes = 31, 8
	var byDefault [8]uintptr // room for a struct sigaction
	for sig := uintptr(1); sig <= lastStandard; sig++ {
		_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION,
			sig, uintptr(unsafe.Pointer(&byDefault)), 0, maskBytes, 0, 0)
	}
}

func readPlan() (p Plan, err error) {
	var info syscall.Stat_t
	if err := syscall.Fstat(planFD, &info); err != nil {
		return p, err
	}
	encoded := make([]byte, info.Size)
	if _, err := syscall.Pread(planFD, encoded, 0); err != nil {
		return p, err
	}
	fields := strings.Split(string(encoded), "\x00")
	p.Path = fields[0]
	p.Dir = fields[1]
	p.Terminal = fields[2] == "true"
	args, _ := strconv.Atoi(fields[3])
	mounts, _ := strconv.Atoi(fields[4])
	fields = fields[5:]
	p.Args = fields[:args]
	p.Mounts = fields[args : args+mounts]
	p.Env = fields[args+mounts:]
	return p, nil
}

func isInPlace(expected string) (path string, ok bool) {
	fields := strings.SplitN(expected, " ", 4)
	host := fields[0]
	hides := fields[1] == "true"
	readOnly := fields[2] == "true"
	path = fields[3]
	seen, err := Look(path)
	return path, err == nil && seen.IsMount && (seen.identity() != host) == hides && (seen.ReadOnly || !readOnly)
}

// Look returns what is at a path now, which may have no symbolic link in it.
func Look(path string) (File, error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
	if err != nil {
		return File{}, err
	}
	defer unix.Close(fd)
	var (
		file   unix.Statx_t
		system unix.Statfs_t
	)
	err = errors.Join(unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_INO, &file), unix.Fstatfs(fd, &system))
	return File{
		Device: unix.Mkdev(file.Dev_major, file.Dev_minor), Inode: file.Ino,
		IsMount: file.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0, ReadOnly: system.Flags&unix.ST_RDONLY != 0,
	}, err
}
