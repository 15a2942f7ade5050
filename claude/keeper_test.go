package claude_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/drover/drover/claude"
)

// keeper holds a CLI for one host after another, as a supervisor would: it
// spools stdout, and delivers each frame once.
type keeper struct {
	rig *rig

	mu      sync.Mutex
	changed *sync.Cond
	process claude.Process
	spool   []byte
	ended   bool
	frames  map[string]string
	current *connection
}

// newKeeper puts the rig's latest process under a keeper.
func newKeeper(r *rig) *keeper {
	k := &keeper{rig: r}
	k.changed = sync.NewCond(&k.mu)
	launch := r.Launch
	r.Launch = func(ctx context.Context, command claude.Command) (claude.Process, error) {
		process, err := launch(ctx, command)
		if err != nil {
			return nil, err
		}
		k.update(func() { k.process, k.spool, k.ended, k.frames = process, nil, false, map[string]string{} })
		go func() {
			_, _ = io.Copy(k, process)
			k.update(func() { k.ended = true })
		}()
		r.Cleanup(func() {
			_, err := process.Stop(context.Background())
			process.Close()
			check(r, err)
		})
		return k.connect(0), nil
	}
	return k
}

func (k *keeper) update(change func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	change()
	k.changed.Broadcast()
}

func (k *keeper) await(condition func() bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for !condition() && !k.ended {
		k.changed.Wait()
	}
}

func (k *keeper) awaitOutput(text string) {
	k.await(func() bool { return strings.Contains(string(k.spool), text) })
}

func (k *keeper) Write(p []byte) (int, error) {
	k.update(func() { k.spool = append(k.spool, p...) })
	return len(p), nil
}

func (k *keeper) frame(id string) (frame string) {
	k.update(func() { frame = k.frames[id] })
	return frame
}

// delivered counts the frames of a kind that reached the CLI.
func (k *keeper) delivered(kind string) (count int) {
	k.update(func() {
		for id := range k.frames {
			if strings.HasPrefix(id, kind) {
				count++
			}
		}
	})
	return count
}

// cut is the death of the host: nothing that it does from now on reaches the CLI.
func (k *keeper) cut() { k.update(func() { k.current.closed = true }) }

func (k *keeper) connect(offset int64) claude.Process {
	c := &connection{keeper: k, offset: int(offset)}
	k.update(func() { k.current = c })
	return c
}

// connection is one host's view of the process.
type connection struct {
	keeper *keeper
	offset int
	closed bool // guarded by keeper.mu
}

var errCut = errors.New("the connection to the keeper is closed")

func (c *connection) Read(p []byte) (n int, err error) {
	k := c.keeper
	k.await(func() bool { return c.closed || c.offset < len(k.spool) })
	k.update(func() {
		if c.closed {
			err = errCut
		} else if n = copy(p, k.spool[c.offset:]); n == 0 {
			err = io.EOF
		}
	})
	c.offset += n
	return n, err
}

func (c *connection) Send(_ context.Context, id string, frame []byte) (err error) {
	k := c.keeper
	k.update(func() {
		if _, repeat := k.frames[id]; c.closed {
			err = errCut
		} else if !repeat {
			k.frames[id] = string(frame)
			err = k.process.Send(k.rig.ctx, id, frame)
		}
	})
	return err
}

func (c *connection) Stop(ctx context.Context) (claude.Exit, error) {
	var process claude.Process
	c.keeper.update(func() {
		if !c.closed {
			process = c.keeper.process
		}
	})
	if process == nil {
		return claude.Exit{}, nil
	}
	exit, err := process.Stop(ctx)
	c.keeper.await(func() bool { return false })
	return exit, err
}

func (c *connection) Close() error {
	c.keeper.update(func() { c.closed = true })
	return nil
}
