// Package bridge passes the signals that ask a program to end on to a
// long-lived child, so that stopping the parent does not orphan it.
package bridge

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// Bridge forwards signals to one child.
type Bridge struct {
	signals chan os.Signal
	ended   chan struct{}
	err     error // set before ended is closed
}

// Start starts cmd, and forwards SIGTERM, SIGINT, SIGHUP and SIGQUIT to it
// until it ends or Detach is called. Meanwhile they do not end this process.
// onSignal, if it is not nil, is called before each is forwarded.
//
// The Bridge calls cmd.Wait, which closes the pipes of cmd.StdoutPipe: set
// cmd.Stdout instead. If cmd fails to start, nothing stays attached.
func Start(cmd *exec.Cmd, onSignal func(os.Signal)) (*Bridge, error) {
	forwarded := []os.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT}
	b := &Bridge{signals: make(chan os.Signal, len(forwarded)), ended: make(chan struct{})}
	// Notify comes first, so that a signal during the start does not end this process.
	signal.Notify(b.signals, forwarded...)
	if err := cmd.Start(); err != nil {
		b.Detach()
		return nil, err
	}
	go func() {
		b.err = cmd.Wait()
		b.Detach()
		close(b.ended)
	}()
	go b.forward(cmd.Process, onSignal)
	return b, nil
}

func (b *Bridge) forward(child *os.Process, onSignal func(os.Signal)) {
	for {
		select {
		case sig := <-b.signals:
			if onSignal != nil {
				onSignal(sig)
			}
			_ = child.Signal(sig) // it fails only if the child has just ended
		case <-b.ended:
			return
		}
	}
}

// Detach stops forwarding, and leaves the child running. It may be called more than once.
func (b *Bridge) Detach() { signal.Stop(b.signals) }

// Wait waits for the child to end, and returns what cmd.Wait did.
func (b *Bridge) Wait() error {
	<-b.ended
	return b.err
}
