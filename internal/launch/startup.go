package launch

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/job"
	"github.com/drover/drover/internal/jobdir"
	"github.com/drover/drover/internal/keeper/protocol"
	"github.com/drover/drover/internal/output"
	"github.com/drover/drover/internal/sandbox"
	"github.com/drover/drover/internal/shell"
	"github.com/drover/drover/internal/wire"
)

const (
	captureTimeout = 10 * time.Second
	// maxReportBytes is several times what a shell with a framework and nvm reports.
	maxReportBytes = 4 << 20
	// maxStartups is above the folders that clients work in at one time. Past it, the least lately used goes.
	maxStartups = 64
)

// Startups carries out tools.exec.shellInit, and remembers the results.
type Startups struct {
	Jobs *job.Manager

	mu     sync.Mutex
	recent []*captured // the newest use last
}

// captured is one run of start-up files. The fields after done are set before that is closed.
type captured struct {
	key     [sha256.Size]byte
	told    atomic.Bool
	done    chan struct{}
	startup *shell.Startup
	err     error
}

// Prepare sets the call's Startup for a command. If the files fail, the command goes without, and its caller is warned once.
func (s *Startups) Prepare(ctx context.Context, call *api.Call, command wire.Command) error {
	if call.Settings.ShellInit == "" {
		return nil
	}
	dir, dirErr := workdir(call, command.Workdir)
	rights, rightsErr := rightsOf(call, command)
	if errors.Join(dirErr, rightsErr, call.Permit(wire.ExecTool)) != nil {
		return nil // Plan refuses it
	}
	capture := shell.Capture{Source: call.Settings.ShellInit, Env: call.Env}
	guarded := call.Settings.Policy.IsOn()
	if guarded { // nobody judges these files, so the caller has no say in which they are, or in where a prompt runs git
		capture.Env = shell.Base()
		capture.Env.Set("PATH", "/usr/bin:/bin:/usr/local/bin")
		if capture.Source == shell.Profile {
			dir = "/"
		}
	}
	capture.Source = expandHome(capture.Source, &capture.Env)

	c, isNew := s.find(keyOf(call, capture, dir, rights))
	if isNew {
		go func(call api.Call) {
			defer close(c.done)
			if c.startup, c.err = s.run(context.WithoutCancel(ctx), &call, capture, dir, rights); c.err == nil && guarded {
				c.startup = c.startup.VariablesOnly()
			}
		}(*call)
	}
	select {
	case <-c.done:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if _, refused := errors.AsType[*wire.Refusal](c.err); refused { // the cause is not in the files, and may pass
		s.forget(c)
		return nil
	}
	if call.Startup = c.startup; c.err != nil && !c.told.Swap(true) {
		call.Warnings = append(call.Warnings, fmt.Sprintf("commands here run without tools.exec.shellInit (%s): %v", capture.Source, c.err))
	}
	return nil
}

func keyOf(call *api.Call, capture shell.Capture, dir string, rights sandbox.Rights) [sha256.Size]byte {
	key := fmt.Appendf(nil, "%q %q %#v %t\x00%s\x00", capture.Source, dir, rights, call.Settings.Policy.IsOn(), strings.Join(capture.Env, "\x00"))
	if !call.Operator && !call.Named { // each run of the command line would be a new client
		key = fmt.Append(key, call.Process)
	}
	for _, path := range capture.Files() {
		if info, err := os.Stat(path); err == nil {
			key = fmt.Appendln(key, path, info.Size(), info.ModTime().UnixNano())
		}
	}
	return sha256.Sum256(key)
}

func (s *Startups) find(key [sha256.Size]byte) (c *captured, isNew bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.recent, func(c *captured) bool { return c.key == key })
	if isNew = i < 0; isNew {
		c, s.recent = &captured{key: key, done: make(chan struct{})}, slices.Delete(s.recent, 0, max(0, len(s.recent)+1-maxStartups))
	} else {
		c = s.recent[i]
		s.recent = slices.Delete(s.recent, i, i+1)
	}
	s.recent = append(s.recent, c)
	return c, isNew
}

func (s *Startups) forget(c *captured) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recent = slices.DeleteFunc(s.recent, func(other *captured) bool { return other == c })
}

// run makes the capture a command of the caller's, so that it has the caller's rights and leaves nothing running.
func (s *Startups) run(ctx context.Context, call *api.Call, capture shell.Capture, dir string, rights sandbox.Rights) (*shell.Startup, error) {
	if capture.Source != shell.Profile {
		if _, err := os.Stat(capture.Source); err != nil {
			return nil, errors.Unwrap(err)
		}
	}
	pipe, err := openReportPipe()
	if err != nil {
		return nil, fmt.Errorf("cannot make a pipe for the shell's report: %w", err)
	}
	defer pipe.close()
	program, err := capture.Program(pipe.path)
	if err != nil {
		return nil, err
	}
	program.Dir, program.Umask = []byte(dir), call.Umask
	if rights.Confined {
		rights.Writable = append(slices.Clone(rights.Writable), filepath.Dir(pipe.path))
	}
	j, err := StartJudged(ctx, s.Jobs, call, protocol.Start{
		Record:  jobdir.Record{Call: rand.Text(), Session: string(call.Session), Command: "shellInit", Dir: dir, Rights: rights, Notify: jobdir.NotifyNever},
		Program: program, TimeoutMs: captureTimeout.Milliseconds(), MaxLogBytes: call.Settings.MaxLogBytes, StopLeftovers: true,
		Mask: call.Config.Secrets(call.Settings, call.Env.Get("HOME"), call.Env),
	})
	if err != nil {
		return nil, err
	}
	defer j.Answered(true)
	ctx, cancel := context.WithTimeout(ctx, captureTimeout+2*protocol.StopGrace) // for a keeper that has been stopped
	defer cancel()
	ended, err := j.Await(ctx, job.Snapshot.Done)
	if err != nil {
		return nil, err
	}
	startup, err := capture.Read(pipe.read())
	if err != nil {
		const shownChars = 300
		log := ended.OpenLog()
		defer log.Close()
		tail, _ := output.Tail(log, shownChars, false) // it is only a hint
		return nil, fmt.Errorf("%w: it %s; its last output was %q", err, ended.Exit, tail)
	}
	return startup, nil
}

// reportPipe keeps a report, which holds the caller's secrets, off the disk.
type reportPipe struct {
	path           string
	reader, writer *os.File // the writer keeps the reader from ending between the shell's writes
	report         chan []byte
}

func openReportPipe() (*reportPipe, error) {
	dir, err := os.MkdirTemp("", "drover-init")
	if err != nil {
		return nil, err
	}
	p := &reportPipe{path: filepath.Join(dir, "report"), report: make(chan []byte, 1)}
	if err = unix.Mkfifo(p.path, 0o600); err == nil {
		p.writer, err = os.OpenFile(p.path, os.O_RDWR, 0)
	}
	if err == nil {
		p.reader, err = os.Open(p.path)
	}
	if err != nil {
		p.close()
		return nil, err
	}
	go func() {
		report, _ := io.ReadAll(io.LimitReader(p.reader, maxReportBytes)) // one that is cut short says so itself
		p.report <- report
		_, _ = io.Copy(io.Discard, p.reader)
	}()
	return p, nil
}

// read is called once the shell has gone.
func (p *reportPipe) read() string {
	p.writer.Close()
	_ = p.reader.SetReadDeadline(time.Now().Add(captureTimeout)) // in case another process has opened it
	return string(<-p.report)
}

func (p *reportPipe) close() {
	p.writer.Close()
	p.reader.Close()
	_ = os.RemoveAll(filepath.Dir(p.path)) // it is a temporary folder
}
