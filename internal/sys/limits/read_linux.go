package limits

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// ioWhoProcess says that the argument of ioprio_get or ioprio_set is a pid.
const ioWhoProcess = 1

// Of returns the limits that a child of a process would get, but see OpenFiles. On macOS it returns nil.
func Of(pid int) (*Limits, error) {
	l := &Limits{}
	if err := errors.Join(l.readResources(pid), l.readPrivileges(pid)); err != nil {
		return nil, err
	}
	l.readPriorities(pid)
	return l, nil
}

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// readResources uses /proc, since prlimit refuses a process that has another primary group.
func (l *Limits) readResources(pid int) error {
	const nameWidth = 26
	table, err := os.ReadFile(procPath(pid, "limits"))
	if err != nil {
		return err
	}
	rows := strings.Split(strings.TrimSpace(string(table)), "\n")[1:]
	if len(rows) < resourceCount {
		return errors.New("process " + strconv.Itoa(pid) + " has no resource limits to read")
	}
	for i, row := range rows[:resourceCount] {
		soft, rest, _ := strings.Cut(row[min(nameWidth, len(row)):], " ")
		hard, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
		l.Resources[i] = Resource{Soft: parseLimit(soft), Hard: parseLimit(hard)}
	}
	return nil
}

func parseLimit(text string) uint64 {
	limit, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return unlimited
	}
	return limit
}

func (l *Limits) readPrivileges(pid int) error {
	status, err := os.ReadFile(procPath(pid, "status"))
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(status)) {
		name, value, _ := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		switch name {
		case "Gid": // the real one comes first
			first, _, _ := strings.Cut(value, "\t")
			l.GID = decimal(first)
		case "Groups":
			for group := range strings.FieldsSeq(value) {
				l.Groups = append(l.Groups, decimal(group))
			}
		case "NoNewPrivs":
			l.NoNewPrivs = value == "1"
		case "Seccomp": // before Linux 5.9 there is only this mode, and no count
			l.Filters = min(decimal(value), 1)
		case "Seccomp_filters":
			l.Filters = max(decimal(value), l.Filters)
		case "CapInh":
			l.Capabilities.Inheritable = hexadecimal(value)
		case "CapPrm":
			l.Capabilities.Permitted = hexadecimal(value)
		case "CapBnd":
			l.Capabilities.Bounding = hexadecimal(value)
		case "CapAmb":
			l.Capabilities.Ambient = hexadecimal(value)
		}
	}
	return nil
}

// readPriorities leaves the default wherever the kernel has no such setting, as under gVisor.
func (l *Limits) readPriorities(pid int) {
	if priority, err := unix.Getpriority(unix.PRIO_PROCESS, pid); err == nil {
		l.Nice = 20 - priority // the system call avoids negative results
	}
	if scheduling, err := unix.SchedGetAttr(pid, 0); err == nil {
		l.Policy = int(scheduling.Policy)
		l.Priority = int(scheduling.Priority)
		resets := scheduling.Flags&unix.SCHED_FLAG_RESET_ON_FORK != 0
		if resets {
			l.Nice = max(l.Nice, 0)
		}
		if resets && l.isRealTime() || l.Policy == unix.SCHED_DEADLINE {
			l.Policy, l.Priority = policyNormal, 0
		}
	}
	if priority, _, errno := syscall.RawSyscall(unix.SYS_IOPRIO_GET, ioWhoProcess, uintptr(pid), 0); errno == 0 {
		l.IOPriority = int(priority)
	}
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(pid, &allowed) == nil && allowed.Count() != onlineCPUs() {
		for cpu := 0; len(l.CPUs) < allowed.Count(); cpu++ {
			if allowed.IsSet(cpu) {
				l.CPUs = append(l.CPUs, cpu)
			}
		}
	}
	score, _ := os.ReadFile(procPath(pid, "oom_score_adj"))
	l.OOMScore = decimal(strings.TrimSpace(string(score)))
}

// onlineCPUs returns 0 if the kernel does not say.
var onlineCPUs = sync.OnceValue(func() (count int) {
	list, err := os.ReadFile("/sys/devices/system/cpu/online") // such as 0-3,8
	if err != nil {
		return 0
	}
	for span := range strings.SplitSeq(strings.TrimSpace(string(list)), ",") {
		first, last, isRange := strings.Cut(span, "-")
		count++
		if isRange {
			count += decimal(last) - decimal(first)
		}
	}
	return count
})

// decimal and hexadecimal parse the kernel's own numbers, which are well formed or absent.
func decimal(text string) int {
	number, _ := strconv.Atoi(text)
	return number
}

func hexadecimal(text string) uint64 {
	number, _ := strconv.ParseUint(text, 16, 64)
	return number
}
