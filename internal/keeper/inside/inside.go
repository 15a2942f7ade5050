// Package inside is process 1 of a sandbox. It starts the shell as a keeper
// would, tells the keeper of each ending, and stays for as long as any process does.
//
// Every confined command waits for it. So it is entered from its initialiser, and
// imports neither os nor fmt, which puts that before nearly all others in the binary.
package inside

import (
	"strconv"
	"strings"
)

// Env is the environment that turns this binary into the init, if it is process 1.
var Env = []string{roleVariable + "=1", "GOMAXPROCS=1"}

const roleVariable = "DROVER_SANDBOX_INIT"

// The descriptors that the init gets. It passes the first on to the shell.
const (
	ScriptFD = 3 + iota
	binaryFD // as in protocol.SandboxInit
	planFD
	newsFD
)

// The news that the init sends, in NewsBytes each. Any other value is the shell's wait status.
const (
	newsStarted = ^uint32(iota)
	NewsOrphanEnded
	NewsBytes = 4
)

// Complaint starts what the init writes to its standard error if it cannot start the shell.
const Complaint = "drover-init: "

// Plan is what the init is to start. No text in it has a NUL.
type Plan struct {
	Path, Dir string
	Terminal  bool
	Args, Env []string
	// Mounts are results of Expect.
	Mounts []string
}

// Encode is for the same binary to decode.
func (p Plan) Encode() []byte {
	args, mounts := strconv.Itoa(len(p.Args)), strconv.Itoa(len(p.Mounts))
	head := []string{p.Path, p.Dir, strconv.FormatBool(p.Terminal), args, mounts}
	return []byte(strings.Join(append(append(append(head, p.Args...), p.Mounts...), p.Env...), "\x00"))
}

// File is what is at a path.
type File struct {
	Device, Inode     uint64
	IsMount, ReadOnly bool
}

// Expect describes a mount at path that shows the host's file there, or else hides it.
func Expect(path string, host File, hides, readOnly bool) string {
	return strings.Join([]string{host.identity(), strconv.FormatBool(hides), strconv.FormatBool(readOnly), path}, " ")
}

func (f File) identity() string {
	return strconv.FormatUint(f.Device, 10) + ":" + strconv.FormatUint(f.Inode, 10)
}
