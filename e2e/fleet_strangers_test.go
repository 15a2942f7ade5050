package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/testing/testenv"
)

const admitsStrangers = "admits clients that have no credentials"

// secretFile returns the path of a new file that holds a credential.
func secretFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// staysOut wants a worker to take no work, and to say why.
func (n *node) staysOut(cause string) {
	n.t.Helper()
	contains(n.t, n.cli("exec", "--node", n.name, "touch served").stderr, cause)
	contains(n.t, n.cli("status", "--json").stdout, cause)
	equal(n.t, "a local command", n.cli("exec", "ls").stdout, "")
}

func TestAWorkerNeedsCredentials(t *testing.T) {
	t.Parallel()
	f := &fleet{t: t, server: startBareNATS(t, "")}
	big := f.node(anotherBox(t), "big", "serve: true")
	big.staysOut("fleet.serve needs credentials")
	doctor := big.cli("doctor")
	contains(t, doctor.stdout, "fleet.serve needs credentials", admitsStrangers)
	equal(t, "doctor's exit code", doctor.code, 1)

	late := f.node(anotherBox(t), "late", "").join()
	late.membership += "serve: true"
	late.reconfigure("")
	late.staysOut("credentials")
}

func TestAWorkerLeavesAServerThatOnlyClaimsToDemandCredentials(t *testing.T) {
	t.Parallel()
	f := &fleet{t: t, server: startNATS(t, "authorization {users: [{user: big, password: made-up}]}\nno_auth_user: big")}
	login := fmt.Sprintf(`serve: true, user: "big", passwordFile: %q`, secretFile(t, "made-up"))
	f.node(anotherBox(t), "big", login).staysOut(admitsStrangers)
}

// With a system account, some versions of the server admit strangers. The worker must go by what this one does.
func TestAWorkerIsNotFooledByASystemAccount(t *testing.T) {
	t.Parallel()
	f := &fleet{t: t, server: startNATS(t, "authorization {users: [{user: big, password: made-up}]}\n"+
		"accounts {$SYS {users: [{user: system, password: made-up}]}}")}
	big := f.node(anotherBox(t), "big", fmt.Sprintf(`serve: true, user: "big", passwordFile: %q`, secretFile(t, "made-up")))
	stranger, err := nats.Connect(f.server.url())
	if err != nil {
		big.join().runsQueuedWork()
		return
	}
	t.Log("this server admits strangers:", stranger.ConnectedServerVersion())
	stranger.Close()
	big.staysOut(admitsStrangers)
}

func TestAWorkerChecksItsServerAtEachConnection(t *testing.T) {
	t.Parallel()
	f := &fleet{t: t, server: startNATS(t, "")}
	big := f.worker("big", "")
	contains(t, big.cli("doctor").stdout, "refuses clients that have no credentials")
	restartWith := func(settings string) {
		f.server.kill()
		f.server.settings = settings
		f.server.start()
	}
	guarded := f.server.settings
	restartWith("")
	eventually(t, "the worker to notice", func() bool { return strings.Contains(big.cli("nodes").stderr, admitsStrangers) })
	big.staysOut(admitsStrangers)
	restartWith(guarded)
	equal(t, "the output", big.join().cli("exec", "--node", "big", "echo hi").stdout, "hi\n")
}

func TestAClientCertificateCountsOnlyIfTheServerDemandsIt(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	certificate := exec.Command(testenv.Need(t, "openssl"), strings.Fields("req -x509 -newkey ec -nodes -subj /CN=test "+
		"-pkeyopt ec_paramgen_curve:P-256 -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem")...)
	certificate.Dir = dir
	must(t, certificate.Run())
	files := fmt.Sprintf(`cert_file: "%s/cert.pem", key_file: "%[1]s/key.pem", ca_file: "%[1]s/cert.pem"`, dir)
	login := fmt.Sprintf(`serve: true, caFile: "%s/cert.pem", certFile: "%[1]s/cert.pem", keyFile: "%[1]s/key.pem"`, dir)
	for _, settings := range []string{"tls {" + files + "}", "tls {" + files + ", verify: true}\nallow_non_tls: true"} {
		server := &natsServer{t: t, dir: t.TempDir(), address: "127.0.0.1:-1", settings: settings}
		t.Cleanup(server.kill)
		server.start()
		f := &fleet{t: t, server: server}
		f.node(anotherBox(t), "big", login).staysOut(admitsStrangers)
	}
}

// startPair starts a cluster of two. The first server demands the token.
func startPair(t *testing.T, startSecond func(testing.TB, string) *natsServer) (first, second *natsServer) {
	t.Helper()
	host, _, _ := strings.Cut(startBareNATS(t, "").address, ":") // an address that no other test uses
	var routes []string
	var holders []net.Listener
	for range 2 {
		holder, err := net.Listen("tcp", host+":0")
		must(t, err)
		holders = append(holders, holder)
		routes = append(routes, holder.Addr().String())
	}
	settings := func(i int) string {
		must(t, holders[i].Close())
		return fmt.Sprintf("server_name: s%d\ncluster {name: pair, listen: %q, routes: [%q]}", i, routes[i], "nats://"+routes[1-i])
	}
	return startNATS(t, settings(0)), startSecond(t, settings(1))
}

func TestAWorkerChecksTheOtherServersOfItsCluster(t *testing.T) {
	t.Parallel()
	guarded, open := startPair(t, startBareNATS)
	f := &fleet{t: t, server: guarded}
	big := f.node(anotherBox(t), "big", "serve: true")
	eventually(t, "the worker to find the open server", func() bool {
		return strings.Contains(big.cli("nodes").stderr, open.address+" "+admitsStrangers)
	})
	big.staysOut(admitsStrangers)
}

// runsQueuedWork needs all three streams.
func (n *node) runsQueuedWork() {
	n.t.Helper()
	n.awaitTask(n.send("*", "true"), drover.TaskSucceeded)
}

func TestFleetWorksOnAClusterOfTwo(t *testing.T) {
	t.Parallel()
	first, _ := startPair(t, startNATS)
	f := &fleet{t: t, server: first}
	f.worker("big", "").runsQueuedWork()
}

func TestFleetWorksInAnAccountThatDemandsSizes(t *testing.T) {
	t.Parallel()
	f := &fleet{t: t, server: startBareNATS(t, "accounts {fleet {users: [{user: big, password: made-up}]\n"+
		"jetstream {max_bytes_required: true, max_file: 40MB, disk_max_stream_bytes: 8MB}}}")}
	conn, err := nats.Connect(f.server.url(), nats.UserInfo("big", "made-up"))
	must(t, err)
	defer conn.Close()
	f.worker("big", fmt.Sprintf(`user: "big", passwordFile: %q`, secretFile(t, "made-up"))).runsQueuedWork()
	js, err := conn.JetStream()
	must(t, err)
	stream, err := js.StreamInfo("DROVER_ENDINGS")
	must(t, err)
	equal(t, "the stream's size", stream.Config.MaxBytes, 8<<20)
}
