package shell

import (
	"errors"
	"strconv"
	"strings"

	"github.com/drover/drover/internal/keeper/protocol"
)

// A shell reads a script from the first of these descriptors that is free. sh has no syntax for higher ones.
const firstScriptFD, lastScriptFD = 3, 9

// MoveScript has a program read its script from a descriptor that the command's caller does not use.
func MoveScript(program *protocol.Program, inUse map[int]int) error {
	if _, taken := inUse[firstScriptFD]; program.Script == nil || !taken {
		return nil
	}
	for fd := firstScriptFD + 1; fd <= lastScriptFD; fd++ {
		if _, taken := inUse[fd]; taken {
			continue
		}
		// With a script, the last argument is drover's own text, which starts with scriptSteps.
		number := strconv.Itoa(fd)
		steps := &program.Args[len(program.Args)-1]
		renumber := strings.NewReplacer("/dev/fd/3", "/dev/fd/"+number, "<&3", "<&"+number, "3<&-", number+"<&-")
		*steps = renumber.Replace(*steps)
		program.ScriptFD = fd
		return nil
	}
	return errors.New("descriptors 3 to 9 are all open, and the shell needs one of them to read this command; " +
		"close one")
}
