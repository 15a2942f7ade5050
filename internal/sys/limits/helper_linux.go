package limits

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// helperRole is the argv[0] of the helper. Its argument is the descriptor of its orders, and it reports on the next.
const helperRole = "drover-limits"

// helperEnv keeps the helper from needing another thread once it has lowered its limits.
// It never has the program's environment, in which LD_PRELOAD would act before the limits do.
var helperEnv = []string{"GOMAXPROCS=1", "GOGC=off", "GODEBUG=asyncpreemptoff=1"}

// orders tell the helper what to become. Only the same binary reads them.
type orders struct {
	Own, Want *Limits
	// Program is its path, its Args arguments and its environment, joined by NUL.
	Program []byte
	Args    int
}

// The helper is entered from here. Initialisers run on the main thread, and most of the limits are a thread's own.
func init() {
	const cannotExecute = 126
	if len(os.Args) != 2 || os.Args[0] != helperRole {
		return
	}
	ordersFD := decimal(os.Args[1])
	reportFD := ordersFD + 1
	syscall.CloseOnExec(ordersFD)
	syscall.CloseOnExec(reportFD)

	step, err := become(ordersFD)
	code, _ := errors.AsType[syscall.Errno](err)
	if _, unheard := syscall.Write(reportFD, fmt.Appendf(nil, "%d %s", code, step)); unheard != nil {
		fmt.Fprintln(os.Stderr, "drover: cannot start the command:", step, err)
	}
	os.Exit(cannotExecute)
}

// become returns only if it fails, with the kind of limit at which it did. That is empty if the exec failed.
func become(ordersFD int) (step string, err error) {
	var o orders
	if err := json.NewDecoder(os.NewFile(uintptr(ordersFD), "orders")).Decode(&o); err != nil {
		return "limits", err
	}
	// The exec is made ready first, since the limits may leave no room to allocate.
	words, err := syscall.SlicePtrFromStrings(strings.Split(string(o.Program), "\x00"))
	if err != nil {
		return "", err
	}
	args := make([]*byte, o.Args+1) // each list ends in nil
	copy(args, words[1:1+o.Args])
	env := words[1+o.Args:]

	// Privileges go last, because the other steps may need them.
	if err := takePriorities(o.Own, o.Want); err != nil {
		return "priority", err
	}
	if err := takeGroups(o.Own, o.Want); err != nil {
		return "groups", err
	}
	if err := takeResources(o.Own, o.Want); err != nil {
		return "resource limits", err
	}
	if err := takePrivileges(o.Own, o.Want); err != nil {
		return "capabilities", err
	}
	_, _, errno := syscall.RawSyscall(syscall.SYS_EXECVE,
		uintptr(unsafe.Pointer(words[0])), uintptr(unsafe.Pointer(&args[0])), uintptr(unsafe.Pointer(&env[0])))
	return "", errno
}

// takePriorities ignores a refusal for want of privilege, which only a higher priority meets.
func takePriorities(own, want *Limits) error {
	var allowed unix.CPUSet
	if want.CPUs == nil {
		allowed.Fill()
	}
	for _, cpu := range want.CPUs {
		allowed.Set(cpu)
	}
	_ = unix.SchedSetaffinity(0, &allowed) // it fails if this cgroup, or by now this machine, has none of them

	if want.IOPriority != own.IOPriority {
		_, _, errno := syscall.RawSyscall(unix.SYS_IOPRIO_SET, ioWhoProcess, 0, uintptr(want.IOPriority))
		if errno != 0 && !errors.Is(errno, os.ErrPermission) {
			return errno
		}
	}
	if want.Nice != own.Nice {
		err := unix.Setpriority(unix.PRIO_PROCESS, 0, want.Nice)
		if err != nil && !errors.Is(err, os.ErrPermission) {
			return err
		}
	}
	if want.Policy != own.Policy || want.Priority != own.Priority {
		priority := int32(want.Priority) // all that a struct sched_param has
		_, _, errno := syscall.RawSyscall(unix.SYS_SCHED_SETSCHEDULER,
			0, uintptr(want.Policy), uintptr(unsafe.Pointer(&priority)))
		if errno != 0 && !errors.Is(errno, os.ErrPermission) {
			return errno
		}
	}
	return nil
}

func takeGroups(own, want *Limits) error {
	if own.hasGroupsOf(want) || !own.has(capSetGID) {
		return nil
	}
	return errors.Join(syscall.Setgroups(want.Groups), syscall.Setgid(want.GID))
}

func takeResources(own, want *Limits) error {
	for resource, limit := range want.Resources {
		err := setResource(resource, limit)
		if ceiling := own.Resources[resource].Hard; err != nil && limit.Hard > ceiling {
			err = setResource(resource, Resource{Soft: min(limit.Soft, ceiling), Hard: ceiling})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func takePrivileges(own, want *Limits) error {
	noNewPrivs := want.NoNewPrivs
	if want.Capabilities != own.Capabilities {
		if own.has(capSetPCap) {
			if err := takeBounds(own.Capabilities, want.Capabilities); err != nil {
				return err
			}
		} else if os.Geteuid() == 0 || own.Capabilities.Bounding&^want.Capabilities.Bounding != 0 {
			noNewPrivs = true // the only other way to keep an exec from granting what the caller lacks
		}
		if err := takeCapabilities(own.Capabilities, want.Capabilities); err != nil {
			return err
		}
	}
	if noNewPrivs {
		return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	}
	return nil
}

// takeBounds limits what an exec can grant.
func takeBounds(own, want Capabilities) error {
	const noRoot, noRootLocked = 1, 2 // of the securebits
	if err := forEach(own.Bounding&^want.Bounding, func(capability uintptr) error {
		return unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
	}); err != nil {
		return err
	}
	// An exec gives root its whole bounding set. A caller that has less has turned that off.
	if os.Geteuid() == 0 && own.Bounding&want.Bounding&^want.Permitted != 0 {
		return unix.Prctl(unix.PR_SET_SECUREBITS, noRoot|noRootLocked, 0, 0, 0)
	}
	return nil
}

func takeCapabilities(own, want Capabilities) error {
	permitted := want.Permitted & own.Permitted
	inheritable := want.Inheritable & (own.Inheritable | own.Permitted&own.Bounding&want.Bounding)
	var halves [2]unix.CapUserData
	for i := range halves {
		halves[i].Permitted = uint32(permitted >> (32 * i))
		halves[i].Effective = halves[i].Permitted
		halves[i].Inheritable = uint32(inheritable >> (32 * i))
	}
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &halves[0]); err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0); err != nil {
		return err
	}
	return forEach(want.Ambient&permitted&inheritable, func(capability uintptr) error {
		return unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_RAISE, capability, 0, 0)
	})
}

func forEach(set uint64, do func(capability uintptr) error) error {
	for capability := range uintptr(64) {
		if set&(1<<capability) == 0 {
			continue
		}
		if err := do(capability); err != nil {
			return err
		}
	}
	return nil
}
