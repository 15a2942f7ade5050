// Package testenv tells tests what the machine offers.
package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Need returns the path of an outside program, or ends the test as Missing does.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Missing(t, program+" on PATH")
	}
	return path
}

// Missing skips a test that cannot run without something. Under .ci/run, which
// provides everything, it fails the test instead.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("DROVER_TEST_NO_SKIP") != "" {
		t.Fatalf("this test needs %s", what)
	}
	t.Skipf("this test needs %s", what)
}
