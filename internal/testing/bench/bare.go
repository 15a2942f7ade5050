package main

import (
	"crypto/rand"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"github.com/creack/pty"
)

// bare is the baseline: this process starts the shell itself, and throws its output away.
type bare struct {
	home     string
	commands sync.Map // id to bareCommand
}

type bareCommand struct {
	shell  *exec.Cmd
	stream *os.File
}

func startBare(home string) (system, error) { return &bare{home: home}, nil }

func (b *bare) start(command string, terminal bool) (c bareCommand, err error) {
	c.shell = exec.Command(bash, "-c", command)
	c.shell.Dir = b.home
	c.shell.Env = environment(b.home)
	c.shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if terminal {
		c.stream, err = pty.Start(c.shell)
		return c, err
	}
	var theirs *os.File
	if c.stream, theirs, err = os.Pipe(); err != nil {
		return c, err
	}
	defer theirs.Close()
	c.shell.Stdout, c.shell.Stderr = theirs, theirs
	return c, c.shell.Start()
}

func (b *bare) run(command string) error {
	c, err := b.start(command, false)
	if err != nil {
		return err
	}
	defer c.stream.Close()
	const pipeBytes = 64 << 10
	// The wrappers keep Copy from choosing its own, smaller buffer.
	to, from := struct{ io.Writer }{io.Discard}, struct{ io.Reader }{c.stream}
	if _, err := io.CopyBuffer(to, from, make([]byte, pipeBytes)); err != nil {
		return err
	}
	return c.shell.Wait()
}

func (b *bare) spawn(command string, terminal bool) (string, error) {
	id := rand.Text()
	c, err := b.start(command, terminal)
	b.commands.Store(id, c)
	return id, err
}

func (b *bare) command(id string) bareCommand {
	c, _ := b.commands.Load(id)
	return c.(bareCommand)
}

func (b *bare) poll(id string) (string, bool, error) {
	c := b.command(id)
	var buffer [4096]byte
	if n, _ := c.stream.Read(buffer[:]); n > 0 {
		return string(buffer[:n]), false, nil
	}
	defer c.stream.Close()
	return "", true, c.shell.Wait()
}

func (b *bare) write(id, text string) error {
	_, err := b.command(id).stream.WriteString(text)
	return err
}
