package agent

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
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
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxSecret+1))
	secret := bytes.TrimSpace(text)
	if err == nil && (len(secret) == 0 || len(text) > maxSecret || bytes.ContainsAny(secret, "\r\n\x00")) {
		err = fmt.Errorf("%s must hold one credential, on one line", path)
	}
	return secret, err
}
