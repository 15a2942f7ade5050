package config

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"os"
)

// AddCertificates adds the certificates of a PEM file to a pool.
func AddCertificates(pool *x509.CertPool, path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() { // a pipe could block for ever
		return fmt.Errorf("%s is not a regular file", path)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if !pool.AppendCertsFromPEM(bytes.TrimPrefix(text, []byte("\ufeff"))) {
		return fmt.Errorf("%s holds no certificate in PEM", path)
	}
	return nil
}
