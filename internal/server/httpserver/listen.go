package httpserver

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"

	"github.com/drover/drover/internal/config"
)

// Listen opens the TCP listener, and returns its URL. The paths in settings must be resolved.
func Listen(settings config.Listen) (listener net.Listener, url string, err error) {
	address, secure, err := checkListen(settings)
	if err != nil {
		return nil, "", err
	}
	network := "tcp"
	if address.Addr().Is4() {
		network = "tcp4" // else 0.0.0.0 would take in IPv6
	}
	if listener, err = net.Listen(network, address.String()); err != nil {
		return nil, "", err
	} else if secure == nil {
		return listener, "http://" + listener.Addr().String(), nil
	}
	return tls.NewListener(listener, secure), "https://" + listener.Addr().String(), nil
}

// CheckListen returns what Listen would find wrong with settings, and opens nothing.
func CheckListen(settings config.Listen) error {
	_, _, err := checkListen(settings)
	return err
}

// checkListen validates the settings and loads the certificate. It accepts no host
// name but localhost, since another may resolve to any address.
func checkListen(settings config.Listen) (address netip.AddrPort, secure *tls.Config, err error) {
	text := settings.Address
	if port, ok := strings.CutPrefix(text, "localhost:"); ok {
		text = "127.0.0.1:" + port
	}
	address, err = netip.ParseAddrPort(text)
	switch {
	case err != nil:
		return address, nil, errors.New(`listen.address must be an IP address and a port, such as "127.0.0.1:7433"`)
	case (settings.CertFile == "") != (settings.KeyFile == ""):
		return address, nil, errors.New("TLS needs both listen.certFile and listen.keyFile")
	case settings.CertFile == "" && !address.Addr().IsLoopback():
		return address, nil, errors.New(
			"an address that is not loopback needs TLS: set listen.certFile and listen.keyFile")
	case settings.CertFile == "":
		return address, nil, nil
	}
	for _, path := range []string{settings.CertFile, settings.KeyFile} {
		// Opening a FIFO would block the daemon's start.
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			return address, nil, fmt.Errorf("%s is not a regular file", path)
		}
	}
	certificate, err := tls.LoadX509KeyPair(settings.CertFile, settings.KeyFile)
	if err != nil {
		return address, nil, fmt.Errorf("cannot load listen.certFile and listen.keyFile: %w", err)
	}
	// HTTP/2 is not offered. With one request at a time on each connection, the
	// limit on connections also limits calls.
	return address, &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, nil
}
