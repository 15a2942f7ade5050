package claude

import (
	"bytes"
	"os"
	"strconv"
)

// listProcesses returns every pid. It drops an error, which the walk of the tree meets too and reports.
func listProcesses() []int {
	entries, _ := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

func inherited(pid int, variable string) bool {
	environment, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return bytes.Contains(append([]byte{0}, environment...), []byte("\x00"+variable+"\x00"))
}
