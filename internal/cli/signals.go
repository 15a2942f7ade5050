package cli

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/drover/drover"
)

// relayTimeout is how long a signal waits for there to be a command, and a daemon that answers.
const relayTimeout = 2 * time.Second

// signalRelay passes this process's signals on to its command.
type signalRelay struct {
	relayed     chan os.Signal
	interrupted atomic.Bool
}

// relaySignals starts a relay. If a terminating signal cannot be passed on in time, it calls giveUp.
// A fatal signal that is not relayed ends this process, which cuts off its call and so stops the command.
//
// SIGHUP, which many servers take as an order to reload, is passed on unless the command has a terminal.
// There it would reach only the foreground job, and leave its shell running.
func relaySignals(giveUp context.CancelCauseFunc, hasTerminal bool) *signalRelay {
	r := &signalRelay{relayed: make(chan os.Signal)}
	caught := make(chan os.Signal, 8)
	wanted := []os.Signal{
		syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGTSTP,
	}
	if !hasTerminal {
		wanted = append(wanted, syscall.SIGHUP)
	}
	for _, sig := range wanted {
		if !signal.Ignored(sig) { // an ignored signal stays ignored, as SIGINT is in a script's background job
			signal.Notify(caught, sig)
		}
	}
	go func() {
		for sig := range caught {
			r.handle(sig.(syscall.Signal), giveUp)
		}
	}()
	return r
}

func (r *signalRelay) handle(sig syscall.Signal, giveUp context.CancelCauseFunc) {
	switch sig {
	case syscall.SIGTSTP:
		r.suspend()
	case syscall.SIGUSR1, syscall.SIGUSR2:
		r.pass(sig)
	default:
		if sig == syscall.SIGINT {
			r.interrupted.Store(true)
		}
		if !r.pass(sig) {
			giveUp(exitWith(exitSignalled + int(sig)))
		}
	}
}

func (r *signalRelay) pass(sig syscall.Signal) (taken bool) {
	select {
	case r.relayed <- sig:
		return true
	case <-time.After(relayTimeout):
		return false
	}
}

// suspend handles Ctrl-Z. It stops the command and then this process,
// and continues the command when this process is continued.
func (r *signalRelay) suspend() {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	// The kernel ignores SIGTSTP in a session with no terminal, hence SIGSTOP.
	// Signals are sent one at a time, so once a second is taken the first has arrived.
	stopped := r.pass(syscall.SIGSTOP)
	if stopped {
		r.pass(syscall.SIGSTOP)
	}
	_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // a process may always signal itself
	<-continued
	if stopped {
		r.relayed <- syscall.SIGCONT
	}
}

// dieIfInterrupted ends this process by SIGINT, if it was sent one. A shell goes on with its
// script after Ctrl-C unless the program that it waited for was ended by that signal.
func (r *signalRelay) dieIfInterrupted() {
	if r.interrupted.Load() {
		signal.Reset(syscall.SIGINT)
		_ = syscall.Kill(os.Getpid(), syscall.SIGINT) // a process may always signal itself
		time.Sleep(relayTimeout)                      // another thread may be the one to get it
	}
}

func terminalSizes() <-chan drover.Size {
	changes := make(chan os.Signal, 1)
	sizes := make(chan drover.Size)
	signal.Notify(changes, syscall.SIGWINCH)
	go func() {
		for range changes {
			if cols, rows, err := term.GetSize(syscall.Stdin); err == nil {
				sizes <- drover.Size{Cols: cols, Rows: rows}
			}
		}
	}()
	return sizes
}
