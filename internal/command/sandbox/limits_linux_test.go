package sandbox

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/keeper/protocol"
	"github.com/drover/drover/internal/sys/home"
	"github.com/drover/drover/internal/testing/testenv"
)

func TestOnlyTheWorkspaceAndWritableCanChange(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.host(`mkdir ~/out; touch ~/log; ln -s ~ up`)
	s.rights.Writable = []string{s.user + "/out", s.user + "/log", s.user + "/missing"}
	s.allows(`echo a >a && chmod 600 a && echo b >~/out/b && echo c >~/log && grep -q mine ~/notes && ls ~`)
	s.denies(`touch ~/new`, `echo x >up/notes`, `chmod 777 ~/notes`, `rm ~/notes`, `ln ~/notes hard`, `mkdir ~/missing`,
		`mount -o remount,rw,bind / && touch ~/new`, `unshare -Urm sh -c 'umount ~/.ssh && cat ~/.ssh/key'`,
		`test -w /proc/sys/kernel/core_pattern`, `grep -q '^CapEff:.*[1-9a-f]$' /proc/self/status`)
	if got := s.host(`cat a ~/out/b ~/log ~/notes; ls ~`); got != "a\nb\nc\nmine\nlog\nnotes\nout\nproject\n" {
		t.Errorf("the host has:\n%s", got)
	}
	s.rights.ReadOnly = true
	s.allows(`cat a`)
	s.denies(`touch a`)
}

func TestHiddenPaths(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.host(`cd; mkdir vault; echo private | tee vault/key token project/.env; ln -s vault .aws; ln -s nowhere .dangling; ln -s ~/.ssh project/keys`)
	s.rights.Hidden = append(s.rights.Hidden, s.user+"/.aws", s.user+"/token", s.user+"/.dangling", s.user+"/no/such", s.work+"/.env", s.work+"/absent")
	s.denies(`grep -rs private ~/.ssh/ ~/.aws/ ~/vault ~/token .env keys/ ~/.local/state/drover /proc/*/root$HOME/.ssh | grep .`,
		`touch ~/.ssh/new`, `mv .env moved`, `rm .env`)
	s.allows(`test -d ~/.ssh && test -z "$(ls -A ~/.ssh ~/.local/state/drover /run | grep -v -e : -e ^$)"`)
	s.host(`test ! -e absent; test ! -e ~/no; grep private .env`)
}

func TestWorkspaceBelowAHiddenFolder(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.rights.Hidden = append(s.rights.Hidden, s.user)
	s.allows(`touch made`)
	s.denies(`cat ~/notes`, `cat ~/.ssh/key`, `touch ~/new`)
	s.host(`test -e made`)
}

func TestWorkspaceThatHoldsBothHomes(t *testing.T) {
	t.Parallel()
	for _, parent := range []string{"/var/tmp", "/tmp"} {
		s := newSiteIn(t, parent)
		s.host(`cd; mkdir -p dotfiles/aws; echo private >dotfiles/aws/key; ln -s dotfiles/aws .aws`)
		s.rights.Hidden = append(s.rights.Hidden, s.user+"/.aws")
		for _, s.rights.Workspace = range []string{s.root, s.user} {
			s.allows(`touch ~/new ~/.local/new`)
			s.denies(`cat ~/.ssh/key`, `cat ~/.local/state/drover/config.json5`, `touch ~/.local/state/drover/config.json5`,
				`mv ~/.ssh ~/moved || mv ~/.local ~/moved || mv ~/.local/state ~/.local/moved || mv ~/dotfiles ~/moved`)
		}
		s.allows(`rm ~/.aws`)
		s.denies(`cat ~/dotfiles/aws/key`)
	}
}

func TestAConfigurationKeptInTheWorkspaceIsReadOnly(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.host(`mkdir dotfiles; touch dotfiles/drover.json5; ln -sf $PWD/dotfiles/drover.json5 ` + s.state.Config())
	s.denies(`echo {} >dotfiles/drover.json5`, `mv dotfiles moved`)
}

func TestWorkspaceUnderTmp(t *testing.T) {
	t.Parallel()
	s := newSiteIn(t, "/tmp")
	s.allows(`touch made ` + s.root + `/private`)
	s.denies(`cat ~/notes`)
	s.host(`test -e made; test ! -e ` + s.root + `/private`)
	s.rights.ReadOnly = true
	s.allows(`test -e made`)
	s.denies(`touch made`)
}

func TestRightsThatWouldUndoTheSandboxAreRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, s.rights.Workspace = range []string{"/", "/tmp", "/run", "/proc/sys", string(s.state), s.state.Jobs()} {
		s.refuses("would undo the sandbox")
	}
	s.rights.Workspace = s.user + "/.ssh"
	s.refuses("is hidden")
	s.rights.Workspace = s.user + "/gone"
	s.refuses("is gone")

	s.rights.Workspace, s.rights.Writable = s.work, []string{s.work + "/out"}
	s.allows(`ln -s ~ out`)
	s.refuses("could have made the link")

	s.host(`ln -s ` + string(s.state) + ` state`)
	s.rights.Writable, s.state = nil, home.Dir(s.work+"/state")
	s.refuses("leads to drover's home")
}

func TestALinkSwappedInAfterPlanningStopsTheCommand(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.host(`mkdir out ~/other`)
	s.rights.Writable = []string{s.work + "/out"}
	program, err := s.plan(`touch ~/other/new`)
	must(t, err)
	s.host(`rmdir out; ln -s ../other out`)
	if exit, _ := s.finish(s.start(program)); exit.Reason != jobdir.NotStarted || !strings.Contains(exit.Detail, "changed meanwhile") {
		t.Errorf("it ended with %+v", exit)
	}
	s.host(`test ! -e ~/other/new`)
}

func TestTemporaryAndCacheFoldersArePrivate(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.env.Set("TMPDIR", s.user)
	s.allows(`touch $TMPDIR/t $XDG_CACHE_HOME/c`, `test ! -e $TMPDIR/t && test -e $XDG_CACHE_HOME/c`)
	s.rights.Network = true
	s.denies(`test -e $XDG_CACHE_HOME/c`)
	s.rights.Network = false
	must(t, Prune(s.state, time.Now().Add(14*24*time.Hour-time.Hour)))
	s.allows(`test -e $XDG_CACHE_HOME/c`)
	must(t, Prune(s.state, time.Now().Add(14*24*time.Hour+time.Hour)))
	s.denies(`test -e $XDG_CACHE_HOME/c`)
}

func TestOtherProcessesAreOutOfReach(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.denies(fmt.Sprintf(`kill -0 %d`, os.Getpid()), `cat /proc/1/exe >/dev/null`, `: >/proc/1/fd/6`)
	s.allows(`for signal in TERM INT QUIT SEGV KILL; do kill -$signal 1; done; /bin/true`, `for fd in 3 4 5 6; do test ! -e /proc/$$/fd/$fd || exit 1; done`)
}

func TestTheCommandsEnvironmentDoesNotReachBubblewrap(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	// The loader of any program that sees these writes a file.
	s.env = append(s.env, "LD_DEBUG=libs", "LD_DEBUG_OUTPUT="+s.user+"/trace")
	s.allows(`test -n "$LD_DEBUG"`)
	s.env = s.env[:len(s.env)-2]
	s.host(`! ls ~/trace*`)
}

func TestSocketsAndListeners(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "python3")
	s := newSite(t)
	dir, err := os.MkdirTemp("/tmp", "sockets")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	connect := func(network, address string) string {
		listener, err := net.Listen(network, address)
		must(t, err)
		t.Cleanup(func() { listener.Close() })
		if tcp, ok := listener.Addr().(*net.TCPAddr); ok {
			return fmt.Sprintf(`: </dev/tcp/127.0.0.1/%d`, tcp.Port)
		}
		return fmt.Sprintf(`python3 -Sc 'import socket; socket.socket(socket.AF_UNIX).connect("%s")'`, strings.Replace(address, "@", `\0`, 1))
	}
	masked := []string{connect("unix", dir+"/tmux"), connect("unix", s.state.Socket()), connect("unix", s.user+"/.ssh/agent")}
	networked := []string{connect("tcp", "127.0.0.1:0"), connect("unix", "@"+s.root)}
	s.host(strings.Join(slices.Concat(masked, networked), "\n"))

	s.denies(slices.Concat(masked, networked)...)
	s.allows(`python3 -Sc 'import socket; s = socket.create_server(("127.0.0.1", 0)); socket.create_connection(s.getsockname())'`)
	s.rights.Network = true
	s.allows(networked...)
	s.denies(masked...)
}

func TestResolverFilesComeWithTheNetwork(t *testing.T) {
	s := newSite(t)
	masked, err := os.MkdirTemp("/tmp", "resolve")
	must(t, err)
	usual := resolverFiles
	t.Cleanup(func() {
		resolverFiles = usual
		must(t, os.RemoveAll(masked))
	})
	resolverFiles = append(slices.Clone(usual), s.user+"/resolv.conf")
	s.host(`cd ` + masked + `; mkdir real; echo nameserver >real/stub; touch real/other; ln -s real link; ln -s $PWD/link/stub ~/resolv.conf`)
	s.denies(`cat ~/resolv.conf`)
	s.rights.Network = true
	s.allows(`grep nameserver ~/resolv.conf && cat /etc/hosts && test ! -e ` + masked + `/real/other`)
	s.denies(`echo >~/resolv.conf`)
}

func TestMissingBubblewrapIsRefusedWithTheFix(t *testing.T) {
	s := newSite(t)
	s.host(`mkdir bin; cp $(command -v bwrap) bin`)
	t.Setenv("PATH", s.work+"/bin")
	s.refuses("apt install bubblewrap")
}

func TestMissingUserNamespacesAreRefusedWithTheFix(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	program, err := s.plan(`touch made`)
	must(t, err)
	// Within a sandbox of the test's own, in which no more of them can be made.
	program.Args = slices.Concat([]string{"bwrap", "--unshare-user", "--disable-userns", "--dev-bind", "/", "/", program.Path}, program.Args[1:])
	exit, _ := s.finish(s.start(program))
	if exit.Reason != jobdir.NotStarted || !strings.Contains(exit.Detail, "bwrap: ") || !strings.Contains(exit.Detail, "user.max_user_namespaces") {
		t.Errorf("it ended with %+v", exit)
	}
	s.host(`test ! -e made`)
}

func TestFileToolsMeetTheSamePaths(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.host(`git init -q; mkdir src; ln -s ~/.ssh keys; ln -s ~/new dangling; ln -s ~/.local/state deep`)
	for _, c := range []struct {
		use     Use
		path    string
		allowed bool
	}{
		{Write, s.work + "/new/file", true}, {Read, s.user + "/notes", true}, {Search, s.work, true},
		{Write, s.user + "/notes", false}, {Write, s.work + "/dangling", false}, {Write, s.work + "/../notes", false},
		{Write, s.work + "/deep/../x", false}, {Write, s.work + "/.git/hooks/pre-commit", false}, {Write, s.work + "/.git/config", false},
		{Write, "/tmp/x", false}, {Read, s.work + "/keys/key", false}, {Read, s.state.Config(), false}, {Search, s.user, false},
		{Read, "/proc/self/environ", false}, {Read, "/proc/self/root" + s.user + "/notes", false},
	} {
		if err := Check(s.state, s.rights, c.use, c.path); (err == nil) != c.allowed {
			t.Errorf("use %d of %s: %v", c.use, c.path, err)
		}
	}
}

// BenchmarkConfinement takes turns with bubblewrap alone, on the same mounts.
func BenchmarkConfinement(b *testing.B) {
	s := newSite(b)
	s.host(`git init -q`)
	bare, err := s.plan("true")
	must(b, err)
	bare.Args, bare.Confined = slices.Concat(bare.Args[:len(bare.Args)-1], []string{bare.Confined.Path}, bare.Confined.Args[1:]), nil
	var confined, alone []time.Duration
	timed := func(times *[]time.Duration, plan func() protocol.Program) {
		began := time.Now()
		if exit, said := s.finish(s.start(plan())); exit.Code == nil || *exit.Code != 0 {
			b.Fatal(exit, said)
		}
		*times = append(*times, time.Since(began))
	}
	for b.Loop() {
		timed(&alone, func() protocol.Program { return bare })
		timed(&confined, func() protocol.Program {
			program, err := s.plan("true")
			must(b, err)
			return program
		})
	}
	slices.Sort(alone)
	slices.Sort(confined)
	// On a busy machine the median is mostly the wait for a core.
	for name, i := range map[string]int{"best": 0, "median": len(alone) / 2} {
		b.ReportMetric(alone[i].Seconds()*1000, name+"-bubblewrap-ms")
		b.ReportMetric((confined[i]-alone[i]).Seconds()*1000, name+"-beyond-ms")
	}
}

func BenchmarkPlanning(b *testing.B) {
	s := newSite(b)
	s.host(`git init -q`)
	for b.Loop() {
		_, err := s.plan("true")
		must(b, err)
	}
}

func TestPythonScript(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "python3")
	s := newSite(t)
	s.allows(`python3 - <<END
import multiprocessing, pty, tempfile
multiprocessing.Lock(), pty.openpty(), tempfile.TemporaryFile()
open("result", "w").write("done")
END`)
	s.host(`grep done result`)
}

func TestGoBuild(t *testing.T) {
	t.Parallel()
	root, err := exec.Command(testenv.Need(t, "go"), "env", "GOROOT").Output()
	must(t, err)
	s := newSite(t)
	s.env.Set("PATH", strings.TrimSpace(string(root))+"/bin:"+s.env.Get("PATH"))
	// A library without imports spares a cold cache the standard library.
	s.allows(`go mod init example.com/m && echo 'package m; func F() int { return 1 }' >m.go && go build -o m.a . && test -d $XDG_CACHE_HOME/go-build`)
	s.host(`test -s m.a`)
}
