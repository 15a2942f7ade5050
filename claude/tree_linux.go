package claude

import (
	"bytes"
	"os"
	"strconv"
)

// listProcesses leaves it to the walk of the tree to report an unreadable table.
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
