package config

import (
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
)

// Runtimes returns every runtime by its name.
func (c *Config) Runtimes() map[string]Runtime { return maps.Clone(c.hosting.runtimes) }

// Everyone returns the settings of the agents that have no entry, and then of each that has.
func (c *Config) Everyone() []Settings {
	plain := *c
	plain.agents = nil
	all := []Settings{plain.For("", nil)}
	for _, id := range slices.Sorted(maps.Keys(c.agents)) {
		all = append(all, c.For(id, nil))
	}
	return all
}

// Dangling returns an error for each runtime or credential that the file names and that is missing.
// These do not make the file invalid: each fails only the work that needs it. home is the user's.
func (c *Config) Dangling(home string) (errs []error) {
	var chosen []string
	for _, s := range c.Everyone() {
		chosen = append(chosen, s.Hosting.Runtime)
	}
	slices.Sort(chosen)
	for _, name := range slices.Compact(chosen) {
		if _, err := c.Runtime(name); err != nil {
			errs = append(errs, err)
		}
	}
	secrets := map[string]string{"announce.webhook.secretFile": c.hosting.webhook.SecretFile}
	for name, runtime := range c.hosting.runtimes {
		secrets["runtimes."+name+".apiKeyFile"] = runtime.APIKeyFile
		secrets["runtimes."+name+".oauthTokenFile"] = runtime.OAuthTokenFile
	}
	for _, setting := range slices.Sorted(maps.Keys(secrets)) {
		if path := secrets[setting]; path != "" {
			if _, err := ReadSecret(resolve(string(c.home), path, home)); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", setting, err))
			}
		}
	}
	if path := c.hosting.webhook.CAFile; path != "" {
		err := AddCertificates(x509.NewCertPool(), resolve(string(c.home), path, home))
		if err != nil {
			errs = append(errs, fmt.Errorf("announce.webhook.caFile: %w", err))
		}
	}
	return errs
}
