package claude

import (
	"bytes"

	"golang.org/x/sys/unix"
)

// listProcesses returns every pid. It drops an error, which the walk of the tree meets too and reports.
func listProcesses() []int {
	infos, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	pids := make([]int, len(infos))
	for i := range infos {
		pids[i] = int(infos[i].Proc.P_pid)
	}
	return pids
}

func inherited(pid int, variable string) bool {
	argumentsAndEnvironment, _ := unix.SysctlRaw("kern.procargs2", pid)
	return bytes.Contains(argumentsAndEnvironment, []byte("\x00"+variable+"\x00"))
}
