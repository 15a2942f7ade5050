package webhook

import (
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/drover/drover/internal/config"
)

// startProxy returns the address of a proxy that tunnels to target only, and counts its tunnels.
func startProxy(t *testing.T, target string, tunnels *atomic.Int32) string {
	t.Helper()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host != target || r.Header.Get("Proxy-Authorization") != "Basic bWU6cGx1bQ==" { // me:plum
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		receiver, err := net.Dial("tcp", target)
		if err != nil {
			t.Error(err)
			return
		}
		defer receiver.Close()
		sender, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer sender.Close()
		tunnels.Add(1)
		_, _ = io.WriteString(sender, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(receiver, sender) }()
		_, _ = io.Copy(sender, receiver)
	}))
	t.Cleanup(proxy.Close)
	return proxy.Listener.Addr().String()
}

func TestAPostTakesTheProxyAndTheCAOfItsSettings(t *testing.T) {
	receiver := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	var tunnels atomic.Int32
	proxy := startProxy(t, receiver.Listener.Addr().String(), &tunnels)
	dir := t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("key", "made-up")
	write("ca.pem", "\ufeff"+string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: receiver.Certificate().Raw})))
	outbox := &Outbox{config: config.NewFile(filepath.Join(dir, "config.json5"))}

	for _, c := range []struct {
		settings, failure string
		tunnels           int32
	}{
		{``, "certificate", 0},
		{`caFile: "ca.pem"`, "", 0},
		{`caFile: "key"`, "no certificate in PEM", 0},
		{`caFile: "gone.pem"`, "announce.webhook.caFile", 0},
		{`caFile: "ca.pem", proxy: "http://me:plum@` + proxy + `"`, "", 1},
		{`caFile: "ca.pem", proxy: "http://you:plum@` + proxy + `"`, "Proxy Authentication Required", 0},
		{`proxy: "me:plum@` + proxy + `"`, "not an http, https or socks5 URL", 0},
	} {
		write("config.json5", fmt.Sprintf(`{announce: {webhook: {url: %q, secretFile: "key", %s}}}`, receiver.URL, c.settings))
		_, err := outbox.send(t.Context(), post{id: "1"})
		said := fmt.Sprint(err)
		if (err == nil) != (c.failure == "") || !strings.Contains(said, c.failure) || strings.Contains(said, "plum") {
			t.Errorf("with {%s} the error is %v, not %q", c.settings, err, c.failure)
		}
		if got := tunnels.Swap(0); got != c.tunnels {
			t.Errorf("with {%s} there were %d tunnels", c.settings, got)
		}
	}
}
