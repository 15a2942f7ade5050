package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"
)

// peer speaks JSON-RPC with a child process, one message a line.
type peer struct {
	writing sync.Mutex
	out     *json.Encoder
	serial  atomic.Int64
	waiting sync.Map // id to chan message
	gone    chan struct{}
}

type message struct {
	ID     int64           `json:"id"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	Result json.RawMessage `json:"result"`
	Error  json.RawMessage `json:"error"`
}

type request struct {
	Version string `json:"jsonrpc"`
	ID      int64  `json:"id,omitempty"`
	Method  string `json:"method"`
	Params  any    `json:"params"`
}

// startPeer starts a server, which endDescendants ends.
func startPeer(home string, notified func(message), argv ...string) (*peer, error) {
	server := exec.Command(argv[0], argv[1:]...)
	server.Dir = home
	server.Env = environment(home)
	in, inErr := server.StdinPipe()
	out, outErr := server.StdoutPipe()
	if err := errors.Join(inErr, outErr, server.Start()); err != nil {
		return nil, err
	}
	p := &peer{out: json.NewEncoder(in), gone: make(chan struct{})}
	go func() {
		defer close(p.gone)
		defer in.Close()
		defer out.Close()
		p.receive(out, notified)
	}()
	return p, nil
}

func (p *peer) receive(from io.Reader, notified func(message)) {
	messages := json.NewDecoder(from)
	for {
		var m message
		if messages.Decode(&m) != nil {
			return
		} else if m.Method != "" {
			notified(m)
		} else if answer, ok := p.waiting.LoadAndDelete(m.ID); ok {
			answer.(chan message) <- m
		}
	}
}

func (p *peer) send(id int64, method string, params any) error {
	p.writing.Lock()
	defer p.writing.Unlock()
	return p.out.Encode(request{"2.0", id, method, params})
}

func (p *peer) notify(method string) error { return p.send(0, method, struct{}{}) }

func (p *peer) call(method string, params, result any) error {
	id := p.serial.Add(1)
	answer := make(chan message, 1)
	p.waiting.Store(id, answer)
	if err := p.send(id, method, params); err != nil {
		return err
	}
	m, err := await(p, answer)
	switch {
	case err != nil:
		return err
	case m.Error != nil:
		return fmt.Errorf("%s: %s", method, m.Error)
	case result == nil:
		return nil
	}
	return json.Unmarshal(m.Result, result)
}

func await[T any](p *peer, c <-chan T) (value T, err error) {
	select {
	case value = <-c:
		return value, nil
	case <-p.gone:
		return value, errors.New("the server has gone")
	case <-time.After(waitTimeout):
		return value, errors.New("the server does not answer")
	}
}
