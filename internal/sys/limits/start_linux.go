package limits

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Loosen raises the soft limits that would break a daemon or a keeper to the hard ones.
// Each command gets the soft limits of its own caller.
func Loosen() {
	for _, resource := range []int{cpuTime, fileSize, dataSize, processes, addressSpace} {
		var limit syscall.Rlimit
		if syscall.Getrlimit(resource, &limit) == nil {
			_ = setResource(resource, Resource{Soft: limit.Max, Hard: limit.Max}) // any process may do this
		}
	}
}

func setResource(resource int, limit Resource) error {
	return syscall.Setrlimit(resource, &syscall.Rlimit{Cur: limit.Soft, Max: limit.Hard})
}

// Starter starts programs under the limits of other processes, and keeps its own. Use it from one goroutine.
type Starter struct {
	// own are the limits that this process was started with.
	own *Limits
}

// NewStarter returns the Starter of this process.
func NewStarter() (*Starter, error) {
	RestoreOpenFiles()
	own, err := Of(os.Getpid())
	if err != nil {
		return nil, err
	}
	s := &Starter{own: own}
	s.restore(openFiles)
	return s, nil
}

// resting returns the limit that this process has between two starts.
func (s *Starter) resting(resource int) Resource {
	limit := s.own.Resources[resource]
	if resource == openFiles {
		limit.Soft = limit.Hard
	}
	return limit
}

func (s *Starter) restore(resource int) {
	_ = setResource(resource, s.resting(resource)) // the hard limit has not changed, so this is allowed
}

// For returns a way to start programs that have the wanted limits from their first instruction.
// Where those are looser than this process can give, they get the nearest: see Shortfalls. The OOM score is
// left to the caller. If want is nil, they get the limits that this process was started with.
func (s *Starter) For(want *Limits) ForkExec {
	return func(path string, args []string, attributes *syscall.ProcAttr) (int, error) {
		return s.start(path, args, attributes, cmp.Or(want, s.own))
	}
}

func (s *Starter) start(path string, args []string, attributes *syscall.ProcAttr, want *Limits) (int, error) {
	if !s.canLend(want, len(attributes.Files)) {
		return s.startThroughHelper(path, args, attributes, want)
	}
	for resource, limit := range want.Resources {
		if limit == s.resting(resource) {
			continue
		}
		defer s.restore(resource) // the limit must last until the fork
		if err := setResource(resource, limit); err != nil {
			return 0, err
		}
	}
	return syscall.ForkExec(path, args, attributes)
}

// canLend reports whether this process can have the wanted limits itself while it forks, and then go back unharmed.
// That spares a process between callers that differ in the usual ways: Node, for one, raises its ulimit -n.
func (s *Starter) canLend(want *Limits, files int) bool {
	roomyOpenFiles := uint64(max(1024, 4*files)) // a fork may move each of the files above all the others
	own := s.own
	for resource, limit := range want.Resources {
		switch {
		case limit == s.resting(resource):
		case limit.Hard != own.Resources[resource].Hard:
			return false
		case resource == openFiles && limit.Soft >= roomyOpenFiles:
		case !slices.Contains([]int{stackSize, coreSize, processes, lockedMemory}, resource):
			return false
		}
	}
	return want.Nice == own.Nice && want.Policy == own.Policy && want.Priority == own.Priority &&
		want.IOPriority == own.IOPriority && slices.Equal(want.CPUs, own.CPUs) &&
		(own.hasGroupsOf(want) || !own.has(capSetGID)) &&
		(own.NoNewPrivs || !want.NoNewPrivs) && want.Capabilities == own.Capabilities
}

// startThroughHelper runs this binary as the helper, which takes the limits on and then becomes the program.
// Most limits cannot be undone, and Go runs no code of ours between a fork and an exec.
func (s *Starter) startThroughHelper(path string, args []string, program *syscall.ProcAttr, want *Limits) (int, error) {
	orders, err := ordersFile(orders{
		Own:     s.own,
		Want:    want,
		Program: []byte(strings.Join(slices.Concat([]string{path}, args, program.Env), "\x00")),
		Args:    len(args),
	})
	if err != nil {
		return 0, err
	}
	defer orders.Close()
	var report [2]int
	if err := syscall.Pipe2(report[:], syscall.O_CLOEXEC); err != nil {
		return 0, err
	}
	defer syscall.Close(report[0])

	helper := *program
	helper.Env = helperEnv
	helper.Files = append(slices.Clone(program.Files), orders.Fd(), uintptr(report[1]))
	pid, err := syscall.ForkExec("/proc/self/exe", []string{helperRole, strconv.Itoa(len(program.Files))}, &helper)
	syscall.Close(report[1])
	if err != nil {
		return 0, err
	}
	if err := awaitHelper(report[0]); err != nil {
		_, _ = syscall.Wait4(pid, nil, 0, nil) // its report says more than its status
		return 0, err
	}
	return pid, nil
}

func ordersFile(o orders) (*os.File, error) {
	fd, err := unix.MemfdCreate("orders", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "orders")
	encoded, err := json.Marshal(o)
	if err == nil {
		_, err = file.WriteAt(encoded, 0)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// awaitHelper returns when the helper's exec has closed the pipe, or with its failure. At a low priority on a
// busy machine that can take long. The helper then counts as started, and reports a failure as a shell would.
func awaitHelper(report int) error {
	const timeout = 2 * time.Second
	deadline := time.Now().Add(timeout)
	for {
		left := max(time.Until(deadline).Milliseconds(), 0)
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(report), Events: unix.POLLIN}}, int(left))
		if ready > 0 {
			break
		}
		if !errors.Is(err, syscall.EINTR) {
			return nil
		}
	}
	message := make([]byte, 256)
	n, _ := syscall.Read(report, message)
	if n <= 0 {
		return nil
	}
	code, step, _ := strings.Cut(string(message[:n]), " ")
	cause := syscall.Errno(decimal(code))
	if step == "" {
		return cause
	}
	return fmt.Errorf("cannot give it its caller's %s: %w", step, cause)
}
