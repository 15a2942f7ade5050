package e2e

import (
	"bufio"
	"crypto/ed25519"
	"fmt"
	"io"
	"net"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/testing/testenv"
)

// serveSSH takes one session from the real ssh client, with any password, and hands it to farEnd.
// It returns the client's command line.
func serveSSH(t *testing.T, farEnd func(session io.ReadWriter)) string {
	t.Helper()
	testenv.Need(t, "ssh")
	_, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	must(t, err)
	config := &ssh.ServerConfig{
		PasswordCallback: func(ssh.ConnMetadata, []byte) (*ssh.Permissions, error) { return &ssh.Permissions{}, nil },
	}
	config.AddHostKey(signer)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })

	go func() { // after any error here, the client fails in the test's sight
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		server, channels, requests, err := ssh.NewServerConn(conn, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		for offered := range channels {
			serveSSHSession(offered, farEnd)
		}
		server.Close()
	}()
	port := listener.Addr().(*net.TCPAddr).Port
	return fmt.Sprintf("ssh -F /dev/null -o UserKnownHostsFile=known -o PubkeyAuthentication=no -p %d 127.0.0.1", port)
}

func serveSSHSession(offered ssh.NewChannel, farEnd func(io.ReadWriter)) {
	session, requests, err := offered.Accept()
	if err != nil {
		return
	}
	defer session.Close()
	for request := range requests {
		_ = request.Reply(true, nil)
		if request.Type == "shell" || request.Type == "exec" {
			go ssh.DiscardRequests(requests)
			farEnd(session)
			return
		}
	}
}

// logIn answers ssh's own two prompts, each in one call, and returns the last answer.
func logIn(t *testing.T, m *mcpClient, command string, until obj) result {
	t.Helper()
	r := endedBy(t, drover.WaitedInput, m.exec(command, onPty, unhurried))
	contains(t, r.Text, "fingerprint")
	r = endedBy(t, drover.WaitedInput, m.process("submit", r.ID, obj{"data": "yes"}, patiently))
	equal(t, "its input", inputState(r.Job), "secret")
	return m.process("submit", r.ID, obj{"data": "made-up"}, until, patiently)
}

// longEnoughForAPrompt is a wait in which the output of a connection has the time to settle.
var longEnoughForAPrompt = obj{"timeout": 700}

func TestABusySSHCommandIsNoPrompt(t *testing.T) {
	m := newBox(t).mcp()
	client := serveSSH(t, func(session io.ReadWriter) {
		fmt.Fprint(session, "Building: ")
		<-t.Context().Done()
	})
	id := endedBy(t, drover.WaitedMatch, logIn(t, m, client+" make", obj{"until": "Building"})).ID
	r := endedBy(t, drover.WaitedTimeout, m.process("wait", id, longEnoughForAPrompt))
	equal(t, "its input", inputState(r.Job), "unknown")
}

func TestEachPromptOverSSHIsAnsweredInOneCall(t *testing.T) {
	m := newBox(t).mcp()
	proceed := make(chan struct{})
	client := serveSSH(t, func(session io.ReadWriter) {
		lines := bufio.NewReader(session)
		for _, prompt := range []string{"far:~$ ", "\r\n[sudo] password for tester: ", "\r\nColour: "} {
			fmt.Fprint(session, prompt)
			_, _ = lines.ReadString('\r')
		}
		select { // busy, with no echo, so the old prompt is still the last output
		case <-proceed:
			fmt.Fprint(session, "done\r\nfar:~$ ")
		case <-t.Context().Done():
		}
		<-t.Context().Done()
	})
	r := endedBy(t, drover.WaitedInput, logIn(t, m, client, nil))
	contains(t, r.Text, "far:~$ ")

	r = endedBy(t, drover.WaitedInput, m.process("submit", r.ID, obj{"data": "sudo paint", "until": "never"}, patiently))
	equal(t, "its input", inputState(r.Job), "secret")
	r = endedBy(t, drover.WaitedInput, m.process("submit", r.ID, obj{"data": "made-up"}, patiently))
	equal(t, "its input", inputState(r.Job), "blocked")
	endedBy(t, drover.WaitedTimeout, m.process("submit", r.ID, obj{"data": "red"}, longEnoughForAPrompt))
	close(proceed)
	contains(t, endedBy(t, drover.WaitedInput, m.process("wait", r.ID, patiently)).Text, "done")
}

func TestWhichSocketsAreConnections(t *testing.T) {
	testenv.Need(t, "python3")
	b := newBox(t)
	m := b.mcp()
	unixServer, err := net.Listen("unix", b.work+"/server")
	must(t, err)
	defer unixServer.Close()
	tcpServer, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer tcpServer.Close()
	dialTCP := fmt.Sprintf(`s = create_connection(("127.0.0.1", %d))`, tcpServer.Addr().(*net.TCPAddr).Port)
	python := func(code string) string {
		return "python3 -c 'from socket import *; from select import select; from threading import Thread; " + code + "'"
	}
	const selects = `; print("began"); select([0, s], [], [])`

	for _, code := range []string{
		dialTCP + selects,
		dialTCP + `; Thread(target=s.recv, args=(1,)).start(); print("began"); input()`,
		`s = socket(AF_UNIX); s.connect("server")` + selects,
	} {
		id := m.start(python(code))
		m.expect(id, "began")
		equal(t, "the wait for "+code, m.process("wait", id, longEnoughForAPrompt).Waited, drover.WaitedTimeout)
	}
	endedBy(t, drover.WaitedInput, m.execOpen(python("s, other = socketpair()"+selects)))
}
