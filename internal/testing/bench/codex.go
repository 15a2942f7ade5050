package main

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// codex is `codex exec-server`, without a sandbox. It needs no account.
type codex struct {
	*peer
	home    string
	exits   sync.Map // id to chan int
	cursors sync.Map // id to the last sequence number that was read
}

func startCodex(home string) (system, error) {
	const offline = "[analytics]\nenabled = false\n[otel]\nmetrics_exporter = \"none\"\n"
	settings := filepath.Join(home, ".codex")
	if err := os.Mkdir(settings, 0o700); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(settings, "config.toml"), []byte(offline), 0o600); err != nil {
		return nil, err
	}
	c := &codex{home: home}
	var err error
	c.peer, err = startPeer(home, c.notified,
		*codexBinary, "exec-server", "--listen", "stdio", "--concurrent-requests", "64")
	if err != nil {
		return nil, err
	}
	err = c.call("initialize", json.RawMessage(`{"clientName": "bench"}`), nil)
	return c, errors.Join(err, c.notify("initialized"))
}

func (c *codex) notified(m message) {
	var ending struct {
		ProcessID string
		ExitCode  int
	}
	if m.Method == "process/exited" && json.Unmarshal(m.Params, &ending) == nil {
		if exit, ok := c.exits.LoadAndDelete(ending.ProcessID); ok {
			exit.(chan int) <- ending.ExitCode
		}
	}
}

func (c *codex) start(id, command string, pty bool) error {
	env := map[string]string{}
	for _, entry := range environment(c.home) {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return c.call("process/start", struct {
		ID   string            `json:"processId"`
		Argv []string          `json:"argv"`
		Dir  string            `json:"cwd"`
		Env  map[string]string `json:"env"`
		Pty  bool              `json:"tty"`
	}{id, []string{bash, "-c", command}, (&url.URL{Scheme: "file", Path: c.home}).String(), env, pty}, nil)
}

func (c *codex) run(command string) error {
	id, exit := rand.Text(), make(chan int, 1)
	c.exits.Store(id, exit)
	if err := c.start(id, command, false); err != nil {
		return err
	}
	code, err := await(c.peer, exit)
	if code != 0 {
		return fmt.Errorf("%s: exit code %d", command, code)
	}
	return err
}

func (c *codex) spawn(command string, pty bool) (string, error) {
	id := rand.Text()
	return id, c.start(id, command, pty)
}

func (c *codex) poll(id string) (output string, ended bool, err error) {
	var read struct {
		Chunks  []struct{ Chunk []byte }
		NextSeq int64
		Exited  bool
	}
	cursor, _ := c.cursors.Load(id)
	err = c.call("process/read", struct {
		ID     string `json:"processId"`
		After  any    `json:"afterSeq"`
		WaitMs int64  `json:"waitMs"`
	}{id, cursor, waitTimeout.Milliseconds()}, &read)
	c.cursors.Store(id, read.NextSeq-1)
	for _, part := range read.Chunks {
		output += string(part.Chunk)
	}
	return output, read.Exited, err
}

func (c *codex) write(id, text string) error {
	return c.call("process/write", struct {
		ID      string `json:"processId"`
		Chunk   []byte `json:"chunk"`
		WriteID string `json:"writeId"`
	}{id, []byte(text), rand.Text()}, nil)
}
