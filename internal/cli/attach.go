package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/command/terminal"
)

const (
	// maxTypedAhead bounds the reads of the keyboard that wait for a program which takes no input.
	maxTypedAhead, keyboardRead = 4096, 4 << 10
	// partingTimeout bounds each thing that is still to be done after a detach.
	partingTimeout = 2 * time.Second
)

var errDetached = errors.New("detached")

func (a *app) attach() *cobra.Command {
	command := &cobra.Command{
		Use:   "attach [flags] ID",
		Short: "Take over a command's terminal, while its agent goes on reading",
		Long: `Show a command's terminal in yours, and type into it. Ctrl-] detaches, and the command
runs on. What you type is stored nowhere, unless the program echoes it, so this is
the way to give a password that the model must not see.

The exit code is 0 after a detach, and the command's own if it ends.`,
		Example:           "  drover attach g2mnp7j5te\n  drover attach --detach-key C-q g2mnp7j5te",
		Args:              takes(1, 1),
		ValidArgsFunction: oneOf(a.commandIDs(isLiveTerminal)),
	}
	keyName := command.Flags().String("detach-key", "C-]", "the control `key` that detaches")
	command.RunE = a.withClient(func(command *cobra.Command, client *drover.Client, args []string) error {
		key, err := detachKey(*keyName)
		if err != nil {
			return usageError{err}
		} else if !term.IsTerminal(syscall.Stdin) || !term.IsTerminal(syscall.Stdout) {
			return fmt.Errorf("attach needs a terminal as its input and output; `drover screen %s` prints the screen", args[0])
		}
		seat := &seat{client: client, id: args[0], detachKey: key}
		ended, err := seat.occupy(command.Context(), fmt.Sprintf("drover: attached to %s; %s detaches", args[0], *keyName))
		if errors.Is(err, errDetached) {
			warn(command, "detached; %s runs on", args[0])
			return nil
		} else if err != nil {
			return err
		}
		printWarnings(command, ended)
		warn(command, "%s %s", args[0], statusOf(ended.Job))
		return exitWith(exitCode(ended.Job))
	})
	return command
}

// detachKey takes only a control code, which is no part of any other key's bytes.
func detachKey(name string) (byte, error) {
	keys, err := terminal.EncodeKeys([]string{name}, terminal.Modes{})
	if err != nil || len(keys) != 1 || len(keys[0].Bytes) != 1 || keys[0].Bytes[0] >= ' ' || strings.IndexByte("\t\n\r\x1b", keys[0].Bytes[0]) >= 0 {
		return 0, fmt.Errorf("--detach-key must be a control key such as C-] or C-q, not %q", name)
	}
	return keys[0].Bytes[0], nil
}

// seat is this process's terminal, lent to a command.
type seat struct {
	client    *drover.Client
	id        string
	detachKey byte

	mu    sync.Mutex
	found drover.Size // the command's size when the person came
	shown drover.Size // its size now
	asked drover.Size // the last one that the person's terminal gave it
}

// occupy returns when the command ends or the person leaves, with both terminals as they were.
func (s *seat) occupy(ctx context.Context, greeting string) (*drover.Result, error) {
	ctx, leave := context.WithCancelCause(ctx)
	defer leave(nil)
	defer leaveOnSignal(leave)()
	for paint, err := range s.client.Attach(ctx, s.id) {
		if err != nil {
			return nil, err
		}
		if paint.Cols > 0 {
			first := s.noteSize(drover.Size{Cols: paint.Cols, Rows: paint.Rows})
			if first { // so a refusal leaves the terminal untouched
				restore, err := takeTerminal(greeting)
				if err != nil {
					return nil, err
				}
				defer s.giveSizeBack(ctx)
				defer restore()
				go s.passInput(ctx, leave)
			}
		}
		if _, err := os.Stdout.Write(paint.Data); err != nil || paint.Result != nil {
			return paint.Result, err
		}
	}
	return nil, context.Cause(ctx)
}

// leaveOnSignal turns the signals that would end this process in raw mode into an orderly exit.
func leaveOnSignal(leave context.CancelCauseFunc) (stop func()) {
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	go func() {
		if sig, ok := <-caught; ok {
			leave(exitWith(exitSignalled + int(sig.(syscall.Signal))))
		}
	}()
	return func() {
		signal.Stop(caught)
		close(caught)
	}
}

// takeTerminal enters raw mode, and scrolls what the screen shows out of the repaint's way.
func takeTerminal(greeting string) (restore func(), err error) {
	mode, err := term.MakeRaw(syscall.Stdin)
	if err != nil {
		return nil, err
	}
	_, rows, _ := term.GetSize(syscall.Stdin) // without a size, nothing is scrolled
	fmt.Print(greeting, "\r", strings.Repeat("\n", rows))
	return func() {
		fmt.Print(terminal.Restore, "\r\n\x1b[J")
		_ = term.Restore(syscall.Stdin, mode) // it fails if the terminal is gone
	}, nil
}

func (s *seat) noteSize(size drover.Size) (first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if first = s.found == (drover.Size{}); first {
		s.found = size
	}
	s.shown = size
	return first
}

// fit gives the command the size of the person's terminal, if it has another.
func (s *seat) fit(ctx context.Context) {
	cols, rows, err := term.GetSize(syscall.Stdin)
	size := drover.Size{Cols: min(cols, terminal.MaxCols), Rows: min(rows, terminal.MaxRows)}
	s.mu.Lock()
	differs := err == nil && cols > 1 && rows > 0 && size != s.shown
	if differs {
		s.asked, s.shown = size, size
	}
	s.mu.Unlock()
	if differs {
		_, _ = s.client.Resize(ctx, s.id, size.Cols, size.Rows) // the stream reports the ending that made it fail
	}
}

// giveSizeBack returns the terminal to the size that its agent chose, unless somebody has set another since.
func (s *seat) giveSizeBack(ctx context.Context) {
	s.mu.Lock()
	found, changed := s.found, s.shown == s.asked && s.shown != s.found
	s.mu.Unlock()
	if changed && ctx.Err() != nil { // otherwise the command has ended, or cannot be reached
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), partingTimeout)
		defer cancel()
		_, _ = s.client.Resize(ctx, s.id, found.Cols, found.Rows) // it works on at any size
	}
}

// passInput sends keys and sizes in order. With several people attached, the last to type sets the size.
func (s *seat) passInput(ctx context.Context, leave context.CancelCauseFunc) {
	typed, resized := make(chan []byte, maxTypedAhead), terminalSizes()
	go s.readKeyboard(typed, leave)
	for s.fit(ctx); ; {
		select {
		case <-ctx.Done():
			return
		case <-resized:
			s.fit(ctx)
		case keys, open := <-typed:
			if !open {
				leave(errDetached)
				return
			}
			s.fit(ctx)
			// A conflict is the command's end or its closed input, and the screen goes on either way.
			if err := s.client.Type(ctx, s.id, keys); err != nil && !errors.Is(err, drover.ErrConflict) {
				leave(fmt.Errorf("cannot pass the input on: %w", err))
			}
		}
	}
}

// readKeyboard never waits for the command, so the detach key works whatever that does.
func (s *seat) readKeyboard(typed chan<- []byte, leave context.CancelCauseFunc) {
	defer close(typed)
	defer func() { time.AfterFunc(partingTimeout, func() { leave(errDetached) }) }()
	buffer := make([]byte, keyboardRead)
	for {
		n, err := os.Stdin.Read(buffer)
		keys, _, detach := bytes.Cut(buffer[:n], []byte{s.detachKey})
		if len(keys) > 0 {
			select {
			case typed <- bytes.Clone(keys):
			default:
				leave(errors.New("the command is not reading its input; the rest of what you typed was dropped"))
			}
		}
		if detach || err != nil {
			return
		}
	}
}
