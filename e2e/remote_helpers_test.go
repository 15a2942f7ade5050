package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api/wire"
)

const onLoopback = `listen: {address: "127.0.0.1:0"}`

// remoteBox is a box whose daemon listens on TCP.
type remoteBox struct {
	*ledgerBox
	url       string
	transport *http.Transport
}

func newRemoteBox(t *testing.T, members string) *remoteBox {
	t.Helper()
	b := newLedgerBox(t)
	b.configure("{" + members + "}")
	return b.remote()
}

// remote starts the daemon, whose configuration must have listen.
func (b *ledgerBox) remote() *remoteBox {
	b.t.Helper()
	status := b.describeDaemon()
	if status.URL == "" {
		b.t.Fatalf("nothing listens: %q", status.Warnings)
	}
	transport := &http.Transport{}
	b.t.Cleanup(transport.CloseIdleConnections)
	return &remoteBox{b, status.URL, transport}
}

func (b *ledgerBox) describeDaemon() (status drover.Daemon) {
	b.t.Helper()
	must(b.t, b.ask(b.op, "daemon.status", obj{}, &status))
	return status
}

// token makes one for an agent in the box's folder, or with "" for the operator.
func (b *ledgerBox) token(agent string) (issued wire.IssuedToken) {
	b.t.Helper()
	arguments := obj{"agentId": agent, "workdir": b.work}
	if agent == "" {
		arguments = obj{"operator": true}
	}
	must(b.t, b.ask(b.op, "token.create", arguments, &issued))
	return issued
}

func (b *ledgerBox) revoke(token wire.IssuedToken) {
	b.t.Helper()
	must(b.t, b.ask(b.op, "token.revoke", obj{"id": token.ID}, nil))
}

func bearer(token wire.IssuedToken) string { return "Authorization: Bearer " + token.Secret }

// request takes a route such as "POST /v1/exec", and headers such as "Name: value".
func (b *remoteBox) request(route, body string, headers ...string) *http.Request {
	b.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(b.ctx(), method, b.url+path, strings.NewReader(body))
	must(b.t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
	}
	return request
}

// open returns once the response has its headers.
func (b *remoteBox) open(route, body string, headers ...string) *http.Response {
	b.t.Helper()
	response, err := b.transport.RoundTrip(b.request(route, body, headers...))
	must(b.t, err)
	b.t.Cleanup(func() { response.Body.Close() })
	return response
}

func (b *remoteBox) do(route, body string, headers ...string) (status int, answer string) {
	b.t.Helper()
	response := b.open(route, body, headers...) //nolint:bodyclose // the test's end closes it
	text, err := io.ReadAll(response.Body)
	must(b.t, err)
	return response.StatusCode, string(text)
}

func (b *remoteBox) expect(status int, cause, route, body string, headers ...string) {
	b.t.Helper()
	got, text := b.do(route, body, headers...)
	if got != status || !strings.Contains(text, cause) {
		b.t.Errorf("%s with %.200q gave %d %.300s, want %d with %q", route, headers, got, text, status, cause)
	}
}

func (b *remoteBox) exec(body string, headers ...string) result {
	b.t.Helper()
	status, text := b.do("POST /v1/exec", body, headers...)
	if status != http.StatusOK {
		b.t.Fatalf("exec gave %d %s", status, text)
	}
	var answer struct{ Details result }
	must(b.t, json.Unmarshal([]byte(text), &answer))
	return answer.Details
}

func (b *remoteBox) dial() net.Conn {
	b.t.Helper()
	_, address, _ := strings.Cut(b.url, "://")
	conn, err := net.Dial("tcp", address)
	must(b.t, err)
	must(b.t, conn.SetDeadline(time.Now().Add(patience)))
	b.t.Cleanup(func() { conn.Close() })
	return conn
}

// certify writes cert.pem and key.pem for 127.0.0.1 to the home, and returns the roots that trust them.
func (b *box) certify() *x509.CertPool {
	b.t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(b.t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(b.t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(b.t, err)
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	must(b.t, os.WriteFile(filepath.Join(b.home, "cert.pem"), text, 0o600))
	must(b.t, os.WriteFile(filepath.Join(b.home, "key.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(text)
	return roots
}
