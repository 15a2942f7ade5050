package config

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/drover/drover/internal/keeper/mask"
)

// maxSecret is far above any key or token.
const maxSecret = 16 << 10

// ReadSecret returns the text of a file that holds one credential, however an editor saved it.
func ReadSecret(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // a pipe could block for ever
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	text, err := io.ReadAll(io.LimitReader(decoded, maxSecret+1))
	secret := bytes.TrimSpace(text)
	if err == nil && (len(secret) == 0 || len(text) > maxSecret || bytes.ContainsAny(secret, "\r\n\x00")) {
		err = fmt.Errorf("%s must hold one credential, on one line", path)
	}
	return secret, err
}

// Secrets returns what to mask for an agent: the secrets among some NAME=value
// entries, those that it inherits, and the credentials of the runtimes. home is the user's.
func (c *Config) Secrets(s Settings, home string, env []string) []mask.Secret {
	if !s.MaskSecrets {
		return nil
	}
	secrets := append(mask.FromEnv(env), s.InheritedSecrets...)
	for _, runtime := range c.hosting.runtimes {
		for name, value := range runtime.Env {
			secrets = append(secrets, mask.FromEnv([]string{name + "=" + value})...)
		}
		if path := cmp.Or(runtime.APIKeyFile, runtime.OAuthTokenFile); path != "" {
			// An unreadable credential needs no masking: the runtime's turns fail, and report why.
			if credential, err := ReadSecret(resolve(string(c.home), path, home)); err == nil {
				secrets = append(secrets, mask.Secret{Name: "credential", Value: credential})
			}
		}
	}
	return secrets
}
