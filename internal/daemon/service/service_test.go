package service

import (
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/drover/drover/internal/sys/home"
	"github.com/drover/drover/internal/testing/testenv"
)

// awkward has what a unit file or XML would take for syntax.
const awkward = "a b%h$HOME;<&>é"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSystemdReadsTheUnitAsItWasMeant(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has systemd")
	}
	dir := t.TempDir()
	spec := Spec{
		Binary: filepath.Join(dir, awkward), Home: home.Dir("/srv/" + awkward + "\nUser=x"),
		Env: []string{`PATH=/"quoted"\` + awkward}, MaxRunning: 2048,
	}
	u := unit(filepath.Join(dir, "drover.service"))
	text, err := u.Text(spec)
	must(t, err)
	must(t, os.WriteFile(spec.Binary, nil, 0o700))
	must(t, os.WriteFile(u.Path(), []byte(text), 0o644))
	verify := func(env ...string) string {
		cmd := exec.Command(testenv.Need(t, "systemd-analyze"), "verify", "--user", u.Path())
		cmd.Env = append([]string{"HOME=" + dir, "XDG_RUNTIME_DIR=" + dir}, env...)
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return string(output)
	}
	if output := verify(); strings.Contains(output, u.name()) {
		t.Errorf("systemd complains: %s", output)
	}
	parsed := verify("SYSTEMD_LOG_LEVEL=debug") // which dumps the unit
	for _, want := range []string{
		"KillMode: process", "OOMPolicy: continue", "TasksMax: 49152", "Type: notify", "Environment: " + spec.Env[0],
		`serve --replace --home "/srv/a b%h\$HOME;<&>é\nUser=x"`,
	} {
		if !strings.Contains(parsed, want) {
			t.Errorf("systemd did not read %s in:\n%s", want, text)
		}
	}
}

func TestThePropertyListHoldsItsText(t *testing.T) {
	spec := Spec{Binary: "/" + awkward, Home: "/srv/" + awkward, Env: []string{"PATH=" + awkward}}
	text, err := agent("/drover.plist").Text(spec)
	must(t, err)
	var list struct {
		Argv   []string `xml:"dict>array>string"`
		Values []string `xml:"dict>dict>string"`
	}
	must(t, xml.Unmarshal([]byte(text), &list))
	if !slices.Equal(list.Argv, spec.argv()) || !slices.Equal(list.Values, []string{awkward}) {
		t.Errorf("it holds %q", list)
	}
}

func TestWhatAFileCannotHoldIsRefused(t *testing.T) {
	for _, s := range []Service{unit("drover.service"), agent("drover.plist")} {
		if text, err := s.Text(Spec{Binary: "/a\nb"}); err == nil {
			t.Errorf("%s is:\n%s", s.Path(), text)
		}
	}
}

func TestAUsersOwnFileIsLeftAlone(t *testing.T) {
	t.Setenv("PATH", "") // no manager may be reached
	dir := home.Dir(t.TempDir())
	u := unit(filepath.Join(string(dir), "drover.service"))
	must(t, os.WriteFile(u.Path(), []byte("mine"), 0o644))
	_, installErr := Install(t.Context(), u, Spec{Binary: "/drover", Home: dir})
	for _, err := range []error{installErr, Uninstall(t.Context(), u, dir)} {
		if err == nil || !strings.Contains(err.Error(), "not written by drover") {
			t.Errorf("the error is %v", err)
		}
	}
	if text, _ := os.ReadFile(u.Path()); string(text) != "mine" {
		t.Errorf("the file holds %q", text)
	}
}
