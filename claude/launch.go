package claude

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/drover/drover/internal/sys/proctree"
)

const (
	stderrTail = 4 << 10
	// credentialTimeout bounds the write of the credential, which blocks only if the pipe is too small for it.
	credentialTimeout = time.Second
)

// Launch starts the CLI as a child of this process, in a session of its own. It
// is the default for [Config.Launch]. Such a process cannot be adopted.
//
// Stopping it sends SIGTERM to its whole tree, and SIGKILL three seconds later.
// Commands that have left the tree, as daemons do, are found by a variable in
// their environment.
func Launch(ctx context.Context, command Command) (_ Process, err error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	var ours, theirs [4]*os.File // by descriptor
	defer func() {
		closeFiles(theirs[:]...)
		if err != nil {
			closeFiles(ours[:]...)
		}
	}()
	for fd := range ours {
		ours[fd], theirs[fd], err = os.Pipe()
		if err != nil {
			return nil, err
		}
		if fd == 0 || fd == 3 { // the CLI reads these two
			ours[fd], theirs[fd] = theirs[fd], ours[fd]
		}
	}
	// Written before the start, so that no CLI ever runs without its credential.
	if err := writeCredential(ours[3], command.Credential); err != nil {
		return nil, fmt.Errorf("cannot pass the credential: %w", err)
	}

	mark := "CLAUDE_TREE_" + rand.Text() + "=1"
	cmd := exec.Command(command.Path, command.Args...)
	cmd.Dir = command.Dir
	cmd.Env = append(slices.Clip(command.Env), mark)
	cmd.Stdin = theirs[0]
	cmd.Stdout = theirs[1]
	cmd.Stderr = theirs[2]
	if command.Credential != nil {
		cmd.ExtraFiles = theirs[3:]
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if command.Dir != "" {
		// Start would blame the program for a missing folder.
		if _, err := os.Stat(command.Dir); err != nil {
			return nil, err
		}
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	root, err := proctree.Identify(cmd.Process.Pid)
	if err != nil {
		return nil, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}

	c := &child{stdin: ours[0], stdout: pipe{ours[1]}, ended: make(chan struct{})}
	stop, cancel := context.WithCancel(context.Background())
	c.stop = cancel
	go c.supervise(stop, cmd, &tree{root: root, mark: mark}, pipe{ours[2]})
	return c, nil
}

func writeCredential(file *os.File, credential []byte) error {
	err := file.SetWriteDeadline(time.Now().Add(credentialTimeout))
	if err == nil {
		_, err = file.Write(credential)
	}
	return errors.Join(err, file.Close())
}

func closeFiles(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}

// child is the Process that Launch makes.
type child struct {
	stdin  *os.File
	stdout pipe
	stop   context.CancelFunc

	ended chan struct{} // closed once exit and err are set
	exit  Exit
	err   error
}

// supervise ends the tree when asked to, or when the CLI has exited.
func (c *child) supervise(stop context.Context, cmd *exec.Cmd, tree *tree, stderr pipe) {
	tail := make(chan string, 1)
	go func() { tail <- readTail(stderr) }()
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // ProcessState has the outcome
		close(exited)
		c.stop()
	}()

	<-stop.Done()
	c.err = tree.end()
	if c.err == nil || !tree.root.Alive() {
		<-exited
		if cmd.ProcessState != nil { // nil if the host reaps children that are not its own
			c.exit = exitOf(cmd.ProcessState.Sys().(syscall.WaitStatus))
		}
	}
	c.stdout.finish()
	stderr.finish()
	c.exit.Stderr = <-tail
	stderr.Close()
	close(c.ended)
}

func exitOf(status syscall.WaitStatus) Exit {
	if status.Signaled() {
		return Exit{Signal: status.Signal()}
	}
	return Exit{Code: status.ExitStatus()}
}

func readTail(r io.Reader) string {
	var tail []byte
	chunk := make([]byte, stderrTail)
	for {
		n, err := r.Read(chunk)
		tail = append(tail, chunk[:n]...)
		tail = tail[max(0, len(tail)-stderrTail):]
		if err != nil {
			return strings.ToValidUTF8(string(tail), "")
		}
	}
}

func (c *child) Read(p []byte) (int, error) { return c.stdout.Read(p) }

func (c *child) Send(ctx context.Context, _ string, frame []byte) error {
	// A cancelled write may leave half a frame, after which no input can be parsed. So the deadline is never lifted.
	defer context.AfterFunc(ctx, func() { _ = c.stdin.SetWriteDeadline(time.Now()) })()
	_, err := c.stdin.Write(frame)
	return err
}

func (c *child) Stop(ctx context.Context) (Exit, error) {
	c.stop()
	select {
	case <-c.ended:
		return c.exit, c.err
	case <-ctx.Done():
		return Exit{}, context.Cause(ctx)
	}
}

func (c *child) Close() error { return errors.Join(c.stdin.Close(), c.stdout.Close()) }

// pipe is one of the CLI's outputs. A process that could not be found or ended
// may hold it open, so after finish it ends with what it holds.
type pipe struct{ file *os.File }

func (p pipe) finish() { _ = p.file.SetReadDeadline(time.Now()) } // fails only once it is closed

func (p pipe) Close() error { return p.file.Close() }

func (p pipe) Read(buf []byte) (int, error) {
	n, err := p.file.Read(buf)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	raw, err := p.file.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), buf) })
	}
	if err != nil || n <= 0 {
		return 0, io.EOF
	}
	return n, nil
}
