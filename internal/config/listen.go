package config

import (
	"net/url"
	"strings"
)

// Listen is the TCP listener. The zero value is none. Paths are as written: ~ is not expanded.
type Listen struct {
	Address           string
	CertFile, KeyFile string
	// Hosts and Origins are in lower case.
	Hosts, Origins []string
}

// Listen returns the key listen.
func (c *Config) Listen() Listen { return c.listen }

// readListen does not check the address or the files. The listener does, so that
// a mistake in them stops only the listener and not every command.
func readListen(r *reader, m member) error {
	listen := &r.config.listen
	err := m.fields(map[string]func(member) error{
		"address":  into(&listen.Address, member.text),
		"certFile": into(&listen.CertFile, member.text),
		"keyFile":  into(&listen.KeyFile, member.text),
		"hosts":    into(&listen.Hosts, readHosts),
		"origins":  into(&listen.Origins, readOrigins),
	})
	if err == nil && listen.Address == "" {
		return m.errorf(`needs an address, as in {address: "127.0.0.1:7433"}; remove it for no listener`)
	}
	return err
}

func readHosts(m member) ([]string, error) {
	const form = "a host's name or address, with no port or pattern"
	return m.lowered(`["build.example.com"]`, form, func(host string) bool {
		parsed, err := url.Parse("//" + host)
		return err == nil && host != "" && parsed.Host == host && parsed.Port() == ""
	})
}

func readOrigins(m member) ([]string, error) {
	const form = "a scheme and a host, with no path or pattern"
	return m.lowered(`["https://app.example.com"]`, form, func(origin string) bool {
		parsed, err := url.Parse(origin)
		return err == nil && parsed.Host != "" && parsed.Scheme+"://"+parsed.Host == origin
	})
}

func (m member) lowered(example, form string, fits func(string) bool) ([]string, error) {
	texts, err := m.strings(example)
	for i, text := range texts {
		texts[i] = strings.ToLower(text)
		if !fits(texts[i]) || strings.Contains(text, "*") {
			return nil, m.item(i).mustBe(form)
		}
	}
	return texts, err
}
