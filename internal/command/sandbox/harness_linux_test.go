package sandbox

import (
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/command/output"
	"github.com/drover/drover/internal/command/shell"
	_ "github.com/drover/drover/internal/entry"
	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/keeper/protocol"
	"github.com/drover/drover/internal/sys/home"
	"github.com/drover/drover/internal/testing/testenv"
)

// site is a user's home with a project and drover's home in it, and real keepers.
type site struct {
	t                testing.TB
	root, user, work string
	state            home.Dir
	rights           Rights
	env              shell.Env
	jobs             *job.Manager
}

// newSite lies outside /tmp, which would hide it whatever the rights say.
func newSite(t testing.TB) *site { return newSiteIn(t, "/var/tmp") }

func newSiteIn(t testing.TB, parent string) *site {
	testenv.Need(t, "bwrap")
	root, err := os.MkdirTemp(parent, "site")
	must(t, err)
	s := &site{t: t, root: root, user: root + "/home", work: root + "/home/project", state: home.Dir(root + "/home/.local/state/drover")}
	s.rights = Rights{Workspace: s.work, Confined: true, Hidden: []string{s.user + "/.ssh"}}
	s.env = shell.Env{"HOME=" + s.user, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	must(t, s.state.Create())
	must(t, os.Mkdir(s.work, 0o755))
	s.host(`cd; mkdir .ssh; echo private >.ssh/key; echo mine >notes; echo private >.local/state/drover/config.json5
		printf '[user]\nname=Test\nemail=test@example.com\n' >.gitconfig`)
	s.jobs, err = job.Open(job.Options{Home: s.state, Log: slog.New(slog.DiscardHandler), MaxTotalLogBytes: job.Unlimited})
	must(t, err)
	t.Cleanup(func() {
		must(t, s.jobs.StopAll(context.Background()))
		s.jobs.Close()
		must(t, os.RemoveAll(root))
	})
	return s
}

// host runs a script unconfined, in the project.
func (s *site) host(script string) string {
	s.t.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir, cmd.Env = s.work, s.env
	said, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, said)
	}
	return string(said)
}

func (s *site) plan(script string) (protocol.Program, error) {
	env := append(shell.Env{}, s.env...)
	program, err := shell.Program(script, &env)
	must(s.t, err)
	program.Dir, program.Umask = []byte(s.work), 0o022
	return Confine(s.state, s.rights, program)
}

func (s *site) start(program protocol.Program) *job.Job {
	j, err := s.jobs.Start(s.t.Context(), protocol.Start{Record: jobdir.Record{Call: rand.Text()}, Program: program, MaxLogBytes: 1 << 20}, job.Limit{InAll: 100, ForAgent: 100})
	must(s.t, err)
	return j
}

func (s *site) finish(j *job.Job) (jobdir.Exit, string) {
	defer j.Answered(true)
	end, err := j.Await(s.t.Context(), func(s job.Snapshot) bool { return s.Done() })
	must(s.t, err)
	log := end.OpenLog()
	defer log.Close()
	said, err := output.Tail(log, 4000, false)
	must(s.t, err)
	return *end.Exit, said
}

// run returns whether a confined script succeeded. It must have started.
func (s *site) run(script string) (ok bool, said string) {
	s.t.Helper()
	program, err := s.plan(script)
	must(s.t, err)
	exit, said := s.finish(s.start(program))
	if exit.Code == nil {
		s.t.Fatalf("%s: %+v", script, exit)
	}
	return *exit.Code == 0, said
}

func (s *site) allows(scripts ...string) {
	s.t.Helper()
	for _, script := range scripts {
		if ok, said := s.run(script); !ok {
			s.t.Errorf("%s failed:\n%s", script, said)
		}
	}
}

func (s *site) denies(scripts ...string) {
	s.t.Helper()
	for _, script := range scripts {
		if ok, said := s.run(script); ok || strings.Contains(said, "command not found") {
			s.t.Errorf("%s was not denied:\n%s", script, said)
		}
	}
}

// refuses wants no sandbox to be made, for a cause with these words.
func (s *site) refuses(cause string) {
	s.t.Helper()
	if _, err := s.plan("true"); err == nil || !strings.Contains(err.Error(), cause) {
		s.t.Errorf("the error is %v, want one with %q", err, cause)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Root gets its user namespace in another way, and passes other checks of the kernel.
func TestLimitsHoldForAnOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		testenv.Missing(t, "root, to act as another user")
	}
	t.Parallel()
	dir, err := os.MkdirTemp("", "ordinary")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	must(t, os.Chmod(dir, 0o755))
	image, err := os.ReadFile("/proc/self/exe")
	must(t, err)
	syscall.ForkLock.RLock() // a child that held the file open would make it too busy to run
	err = os.WriteFile(filepath.Join(dir, "test"), image, 0o755)
	syscall.ForkLock.RUnlock()
	must(t, err)
	const withoutAccount = 39_999
	cmd := exec.Command(filepath.Join(dir, "test"), "-test.v", "-test.skip=OrdinaryUser|GoBuild")
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin", "GORACE=atexit_sleep_ms=0", "DROVER_TEST_NO_SKIP=" + os.Getenv("DROVER_TEST_NO_SKIP")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: withoutAccount, Gid: withoutAccount}}
	if said, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, said)
	}
}
