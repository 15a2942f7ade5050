package agent

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/command/output"
	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/keeper/mask"
	"github.com/drover/drover/internal/keeper/protocol"
	"github.com/drover/drover/internal/sys/limits"
)

const (
	// maxStderr is how many bytes of an agent's standard error are kept.
	maxStderr = 4 << 20
	// stderrChars is how much of that a failure quotes.
	stderrChars = 2000
	// keeperRetry is the time between attempts to reach a keeper that has not greeted this daemon yet.
	keeperRetry = 50 * time.Millisecond
)

// Program is an agent's process.
type Program struct {
	Path string
	// Args leaves out the program's name.
	Args []string
	Env  []string
	Dir  string
	// Credential, if not nil, can be read once on descriptor 3.
	Credential []byte
	// Mask is what must not be stored of its output. The Host sets it.
	Mask []mask.Secret
	// CallerEnv is its session's environment, which its keeper holds through a restart. The Host sets it.
	CallerEnv []string
}

// Process is an agent under a keeper. Its standard output is a protocol, which
// the keeper spools so that none of it is lost while there is no daemon.
type Process struct {
	job       *job.Job
	offset    int64 // of the next Read
	committed int64
	closed    chan struct{}
	close     func()
}

// Inherited is what an agent's process takes from its session's first caller.
type Inherited struct {
	Umask  int
	Limits *limits.Limits
	// Rights bind the calls that it makes to the daemon.
	Rights jobdir.Rights
}

// Launch starts a program for a session. It runs on the host.
func Launch(ctx context.Context, jobs *job.Manager, session string, from Inherited, program Program) (*Process, error) {
	j, err := jobs.Start(ctx, protocol.Start{
		Record: jobdir.Record{
			Session: session, Agent: true, Command: filepath.Base(program.Path), Dir: program.Dir, Rights: from.Rights,
		},
		Limits: from.Limits,
		Program: protocol.Program{
			Path: program.Path, Args: append([]string{program.Path}, program.Args...), Secret: program.Credential,
			Env: []byte(strings.Join(program.Env, "\x00")), Dir: []byte(program.Dir), Umask: from.Umask,
		},
		OpenStdin: true, StopLeftovers: true, MaxLogBytes: maxStderr, Mask: program.Mask,
		CallerEnv: []byte(strings.Join(program.CallerEnv, "\x00")),
	}, job.Limit{InAll: math.MaxInt, ForAgent: math.MaxInt})
	if errors.Is(err, job.ErrClosed) { // the daemon is leaving, and its successor will start this turn
		<-ctx.Done()
	}
	if err != nil {
		return nil, err
	}
	j.Answered(true)
	process := Attach(j, 0)
	s, err := j.Await(ctx, job.Snapshot.Started)
	if s.NeverStarted() {
		err = errors.New(s.Exit.Detail)
	}
	if err != nil {
		_, _ = process.Stop(context.WithoutCancel(ctx)) // the first error is the cause
		return nil, err
	}
	return process, nil
}

// Attach returns an agent that an earlier daemon started, with its output from offset on.
func Attach(j *job.Job, offset int64) *Process {
	p := &Process{job: j, offset: offset, closed: make(chan struct{})}
	p.close = sync.OnceFunc(func() { close(p.closed) })
	return p
}

// ID is the id of its job.
func (p *Process) ID() string { return p.job.ID }

// PID is the id of the agent's first process.
func (p *Process) PID() int { return p.job.Snapshot().Shell.PID }

// Read gives its standard output, and io.EOF once its tree has ended and all is read.
func (p *Process) Read(buffer []byte) (int, error) {
	s := p.job.Snapshot()
	for ; s.Stream.Size <= p.offset; s = p.job.Snapshot() {
		if s.Done() {
			return 0, io.EOF
		}
		select {
		case <-s.Changed:
		case <-p.closed:
			return 0, os.ErrClosed
		}
	}
	stream := s.OpenStream()
	defer stream.Close()
	n, missing, err := stream.Read(buffer, p.offset)
	if missing > 0 {
		return 0, fmt.Errorf("%d bytes of its output are missing from the disk", missing)
	}
	p.offset += int64(n)
	return n, err
}

// Written returns the size of its standard output so far, and whether its tree has ended.
func (p *Process) Written() (size int64, ended bool) {
	s := p.job.Snapshot()
	return s.Stream.Size, s.Done()
}

// AwaitEnd returns when its tree has ended, or ctx has.
func (p *Process) AwaitEnd(ctx context.Context) { _, _ = p.job.Await(ctx, job.Snapshot.Done) }

// Close unblocks Read, and leaves the process running.
func (p *Process) Close() error {
	p.close()
	return nil
}

// Send writes a whole frame to its standard input, unless one with this id has
// lately been sent, by this daemon or an earlier one.
func (p *Process) Send(ctx context.Context, id string, frame []byte) error {
	sum := sha256.Sum256([]byte(id))
	for {
		_, err := p.job.Input(ctx, hex.EncodeToString(sum[:16]), protocol.Input{Steps: []protocol.Step{{Data: frame}}})
		if !errors.Is(err, job.ErrUnreachable) { // a keeper that is gone soon has its job ended
			return err
		}
		select {
		case <-time.After(keeperRetry):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Listens asks the keeper whether the process still takes input. The keeper knows
// of an exit sooner than Read does.
func (p *Process) Listens(ctx context.Context) bool {
	return p.Send(ctx, rand.Text(), nil) == nil
}

// KeepOutput lets Read go on after Stop, until release is called.
func (p *Process) KeepOutput() (release func()) { return sync.OnceFunc(p.job.Borrow()) }

// Secrets returns its Program.Mask, also in a later daemon. Without a process there are none.
func (p *Process) Secrets() *mask.Set {
	if p == nil {
		return nil
	}
	return p.job.Secrets()
}

// InheritedEnv returns the Program.CallerEnv of a process that an earlier daemon started, and otherwise nil.
func (p *Process) InheritedEnv() []string {
	if p == nil || len(p.job.InheritedEnv()) == 0 {
		return nil
	}
	return strings.Split(string(p.job.InheritedEnv()), "\x00")
}

// Commit says that the output before offset will never be read again.
func (p *Process) Commit(offset int64) {
	if offset > p.committed && p.job.Commit(offset) == nil {
		p.committed = offset
	}
}

// Exit is how an agent ended.
type Exit struct {
	jobdir.Exit
	// Stderr is the end of what it wrote there.
	Stderr string
}

// Stop ends its whole tree, if that still runs, and deletes its output.
func (p *Process) Stop(ctx context.Context) (Exit, error) {
	defer p.job.Remove()
	if err := p.job.Kill(ctx); err != nil {
		return Exit{}, err
	}
	s := p.job.Snapshot()
	log := s.OpenLog()
	defer log.Close()
	stderr, _ := output.Tail(log, stderrChars, false) // the ending matters more
	return Exit{Exit: *s.Exit, Stderr: strings.TrimSpace(stderr)}, nil
}

// IsLost reports whether its keeper is gone, and left no exit status.
func (p *Process) IsLost() bool {
	if p == nil {
		return false
	}
	exit := p.job.Snapshot().Exit
	return exit != nil && exit.Reason == jobdir.Lost
}
