package e2e

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/testing/fakemodel"
	"github.com/drover/drover/internal/testing/testenv"
)

// limitsProbe prints all that a command takes from its caller's process.
const limitsProbe = `cat /proc/self/limits; nice; ionice; chrt -p $$ | cut -d: -f2; ` +
	`grep -E '^(Gid|Groups|Cap|NoNewPrivs|Cpus_allowed_list)' /proc/self/status`

// under returns a prelude that runs drover through a program, such as nice.
func under(wrapper string) string { return `set -- ` + wrapper + ` "$@"` }

// direct runs a command as the box runs drover, but without drover.
func (b *box) direct(command string) string {
	b.t.Helper()
	drover := b.binary
	b.binary = "bash"
	result := b.cli("-c", command)
	b.binary = drover
	if result.code != 0 {
		testenv.Missing(b.t, "the right to run `"+b.prelude+"`: "+result.stderr)
	}
	return result.stdout
}

// getsItsOwnLimits checks that a command has through drover the limits that it has without.
func (b *box) getsItsOwnLimits(prelude string) {
	b.t.Helper()
	b.prelude = prelude
	want := ran{stdout: b.direct(limitsProbe)}
	equal(b.t, "the limits after `"+prelude+"`", b.cli("exec", limitsProbe), want)
	b.prelude = ""
}

// restrictions are preludes that any user may run.
var restrictions = []string{
	"ulimit -f 100000",
	"ulimit -S -f 100000 -t 1000",
	"ulimit -n 400",
	"ulimit -S -n 100",
	"ulimit -S -n 1024 -s 4096",
	"ulimit -u 5000 -c 0 -l 0",
	under("nice -n 5"),
	under("ionice -c 3"),
	under("chrt --batch 0"),
	under("setpriv --no-new-privs"),
	under(`taskset -c "$(taskset -cp $$ | sed 's/.*[ ,-]//')"`),
}

func newLimitsBox(t *testing.T) *box {
	t.Helper()
	for _, program := range []string{"ionice", "chrt", "taskset", "setpriv"} {
		testenv.Need(t, program)
	}
	return newBox(t)
}

func TestARestrictedCallersCommandIsRestrictedAndTheNextIsNot(t *testing.T) {
	b := newLimitsBox(t)
	daemon := b.daemon()
	for _, prelude := range restrictions {
		b.getsItsOwnLimits(prelude)
		b.getsItsOwnLimits("")
	}
	equal(t, "the daemon", b.daemon(), daemon)
}

func TestARestrictedDaemonGivesWay(t *testing.T) {
	b := newLimitsBox(t)
	b.becomeThrowawayUser() // root could undo most restrictions
	for _, prelude := range restrictions {
		b.getsItsOwnLimits(prelude)
		b.getsItsOwnLimits("")
		equal(t, "stopping", b.cli("stop"), ran{})
	}
}

func TestRootsCommandsLackWhatTheirCallerGaveUp(t *testing.T) {
	b := newLimitsBox(t)
	if os.Getuid() != 0 {
		testenv.Missing(t, "root, to give up groups and capabilities")
	}
	for _, options := range []string{ // the first starts the daemon
		"--bounding-set -chown,-net_raw",
		"--groups 4001,4002",
		"--regid 4003 --clear-groups",
		"--securebits +noroot",
		"--bounding-set -all --no-new-privs",
		"--inh-caps +kill --ambient-caps +kill",
	} {
		b.getsItsOwnLimits(under("setpriv " + options))
		b.getsItsOwnLimits("")
	}
}

func TestACallersTightLimitsDoNotHurtItsKeeper(t *testing.T) {
	b := newBox(t)
	b.daemon()
	b.prelude = "ulimit -f 1 -n 20; " + under("choom -n 900 --")
	m := b.mcp()
	id := m.start("seq 100000; cat /proc/self/oom_score_adj; seq 100000 >file")
	end := m.finish(id)
	contains(t, end.Text, "100000\n900\n")
	equal(t, "the size of the file", len(b.read("file")), 1024)
	equal(t, "a line from the middle", m.process("log", id, obj{"offset": 50_000, "limit": 1}).Output, "50001\n")
	equal(t, "on a terminal", m.exec("ulimit -n; test -t 0", obj{"pty": true}).Aggregated, "20\n")
}

func TestWorkSurvivesGivingWayAndItsKeeperIsNotUsedAgain(t *testing.T) {
	b := newBox(t)
	b.prelude = "ulimit -f 100000"
	restricted := b.mcp()
	id := restricted.start("echo $PPID >keeper; read a; ulimit -f")
	keeper := b.pidIn("keeper")
	b.prelude = ""
	free := b.mcp()
	want := b.direct("ulimit -f")
	equal(t, "the free caller's limit", free.exec("ulimit -f").Aggregated, want)

	restricted.process("submit", id)
	equal(t, "the limit of the earlier command", restricted.finish(id).Aggregated, "100000\n")
	awaitGone(t, keeper)
	equal(t, "the free caller's limit afterwards", free.exec("ulimit -f").Aggregated, want)
}

func TestTwoDifferentlyRestrictedCallersDoNotTakeTurnsAtTheDaemon(t *testing.T) {
	b := newLimitsBox(t)
	const fewFiles, smallFiles = "ulimit -n 400", "ulimit -f 100000"
	b.becomeThrowawayUser()
	b.getsItsOwnLimits(smallFiles)
	b.getsItsOwnLimits(fewFiles)
	daemon := b.daemon()
	for i := range 2 {
		b.prelude = smallFiles
		result := b.cli("exec", "ulimit -f")
		equal(t, "its own restriction", result.stdout, "100000\n")
		equal(t, "it is warned, once", strings.Contains(result.stderr, "the daemon's ulimit -n"), i == 0)
		b.getsItsOwnLimits(fewFiles)
	}
	equal(t, "the daemon", b.daemon(), daemon)
}

func TestADaemonThatSomebodyRunsStaysAndWarns(t *testing.T) {
	b := newLimitsBox(t)
	b.prelude = under("setpriv --no-new-privs")
	b.serve()
	b.prelude = ""
	daemon := b.daemon()
	contains(t, b.cli("exec", "true").stderr, "the daemon's no_new_privs flag", "its service")
	equal(t, "the daemon", b.daemon(), daemon)
}

func TestAScheduleKeepsItsCallersLimits(t *testing.T) {
	b := newBox(t)
	b.daemon()
	b.prelude = "ulimit -f 100000"
	added := b.cli("call", "cron.add",
		`{"schedule": {"kind": "every", "everyMs": 1000}, "payload": {"kind": "command", "command": "ulimit -f >>limit"}}`)
	equal(t, "the error", added.stderr, "")
	b.prelude = ""
	eventually(t, "a run", func() bool { return b.read("limit") != "" })
	equal(t, "the limit", strings.Fields(b.read("limit"))[0], "100000")
}

func TestAnApprovedCommandKeepsItsCallersLimitsOverARestart(t *testing.T) {
	b := newAskingBox(t, "")
	b.daemon()
	b.prelude = "ulimit -f 100000"
	approval := b.mcp().pending("ulimit -f >limit")
	b.prelude = ""
	b.crash()
	b.resolve(approval, drover.AllowOnce)
	eventually(t, "the command to run", func() bool { return b.read("limit") != "" })
	equal(t, "the limit", b.read("limit"), "100000\n")
}

func TestAHostedAgentAndItsCommandsKeepItsCallersLimits(t *testing.T) {
	b := newBox(t).hostFake("")
	b.daemon()
	b.prelude = "ulimit -f 100000"
	sent := b.cli("call", "agent", `{"sessionKey": "main", "message": "hi", "idempotencyKey": "first"}`)
	equal(t, "the code", sent.code, 0)
	b.prelude = ""
	for _, tool := range []string{"Bash", "mcp__drover__exec"} {
		contains(t, b.say("main", fakemodel.Use(tool, obj{"command": "cat /proc/self/limits"})), "102400000")
	}
}

func TestAGoProgramsCommandsGetTheOpenFilesOfItsChildren(t *testing.T) {
	b := newBox(t)
	b.daemon()
	self, err := os.Executable()
	must(t, err)
	b.prelude = "ulimit -S -n 300"
	b.binary = self
	b.env = append(b.env, goCallerVariable+"=1")
	equal(t, "the program", b.cli(), ran{})
	equal(t, "the limit", b.read("limit"), "300\n")
}

const goCallerVariable = "DROVER_TEST_GO_CALLER"

// With that variable, this binary is a Go program that stores the soft ulimit -n of its command.
func init() {
	if os.Getenv(goCallerVariable) == "" {
		return
	}
	client, err := drover.Dial(drover.Options{})
	if err != nil {
		panic(err)
	}
	_, err = client.Call(context.Background(), "exec", []byte(`{"command": "ulimit -S -n >limit"}`))
	if err != nil {
		panic(err)
	}
	os.Exit(0)
}

func TestACallerThatSendsNoEnvironmentGetsItsOwnBaseVariables(t *testing.T) {
	b := newBox(t)
	ordinary := b.env
	b.env = append([]string{"TMPDIR=" + b.root + "/gone", "LC_TIME=C"}, ordinary...)
	daemon := b.daemon()
	daemonEnv, err := os.ReadFile("/proc/" + strconv.Itoa(daemon.PID) + "/environ")
	must(t, err)
	equal(t, "the daemon has its starter's TMPDIR", strings.Contains(string(daemonEnv), "TMPDIR="), false)

	curl := exec.Command(testenv.Need(t, "curl"), "-s", "--noproxy", "*", "--unix-socket", b.home+"/drover.sock",
		"-d", `{"command": "echo \"[$TMPDIR|$LC_TIME|$OTHER|$PWD]\""}`, "http://drover/v1/exec")
	curl.Env = append([]string{"TMPDIR=" + b.work, "OTHER=1"}, ordinary...)
	contains(t, b.run(curl).stdout, "["+b.work+"|||"+b.root+"/home]")
}
