package e2e

import (
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/drover/drover/internal/sys/home"
)

// enter has the box's daemon and clients run under a prefix, such as nsenter. A daemon serves only its
// own namespaces, so the Go client of withLedger reaches it through a relay that runs there too.
func (b *box) enter(prefix ...string) {
	b.t.Helper()
	wrapper := filepath.Join(b.root, "drover")
	script := "#!/bin/sh\nexec " + spaced(prefix...) + ` env -C "$PWD" ` + b.binary + " \"$@\"\n"
	// Written by another process: see withLedger.
	must(b.t, exec.Command("sh", "-c", `printf %s "$1" >"$0" && chmod 700 "$0"`, wrapper, script).Run())

	self, err := os.Executable()
	must(b.t, err)
	outside := home.Dir(filepath.Join(b.root, "outside"))
	must(b.t, os.Mkdir(string(outside), 0o700))
	relay := exec.Command(prefix[0], prefix[1:]...)
	relay.Args = append(relay.Args, self, outside.Socket(), b.binary, b.home)
	relay.Env = append([]string{namespaceRelayVariable + "=1"}, b.env...)
	must(b.t, relay.Start())
	b.t.Cleanup(func() {
		must(b.t, relay.Process.Kill())
		_ = relay.Wait() // it was killed
		b.cli("stop", "--kill")
	})
	eventually(b.t, "the relay to listen", func() bool {
		_, err := os.Lstat(string(outside) + "/listening")
		return err == nil
	})

	b.binary = wrapper
	b.relayHome = string(outside)
}

const namespaceRelayVariable = "DROVER_TEST_NAMESPACE_RELAY"

// This binary is the relay if enter has started it. Like a client, it starts a daemon when there is none.
func init() {
	if os.Getenv(namespaceRelayVariable) == "" {
		return
	}
	socket, drover := os.Args[1], os.Args[2]
	dir := home.Dir(os.Args[3])
	listener, err := net.Listen("unix", socket)
	if err != nil || os.WriteFile(filepath.Dir(socket)+"/listening", nil, 0o600) != nil {
		os.Exit(1)
	}
	for {
		near, err := listener.Accept()
		if err != nil {
			os.Exit(1)
		}
		far, err := dialHome(dir)
		for err != nil {
			_ = exec.Command(drover, "serve", "--detach", "--home", string(dir)).Run() // the client gives up in time
			time.Sleep(5 * time.Millisecond)
			far, err = dialHome(dir)
		}
		go copyAndClose(near, far)
		go copyAndClose(far, near)
	}
}

func dialHome(dir home.Dir) (net.Conn, error) {
	address, release, err := home.SocketAddress(dir.Socket())
	if err != nil {
		return nil, err
	}
	defer release()
	return net.Dial("unix", address)
}

func copyAndClose(to, from net.Conn) {
	_, _ = io.Copy(to, from) // either side may hang up
	to.Close()
}
