package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover/drover/internal/cli/doctor"
	"github.com/drover/drover/internal/sys/home"
)

// examine returns the findings, one a line, and checks what holds of all.
func (b *box) examine() string {
	b.t.Helper()
	result := b.cli("doctor", "--json")
	var report struct{ Findings []doctor.Finding }
	must(b.t, json.Unmarshal([]byte(result.stdout), &report))
	var lines strings.Builder
	code := 0
	for _, f := range report.Findings {
		fmt.Fprintf(&lines, "%s %s: %s\n", f.Status, f.Check, f.Detail)
		equal(b.t, "a fix for "+f.Detail, f.Fix != "", f.Status == doctor.Warning || f.Status == doctor.Failed)
		if f.Status == doctor.Failed {
			code = 1
		}
	}
	equal(b.t, "the exit code", result.code, code)
	return lines.String()
}

func TestDoctorOnASoundMachine(t *testing.T) {
	b := newBox(t)
	b.limitPath("bwrap")
	report := b.examine()
	contains(t, report, "ok config", "ok shell", "ok kernel: listening ports", "ok kernel: terminals work", "ok sandbox", "ok daemon",
		"skip service", "ok database", "skip runtimes", "skip clients", "ok command")
	omits(t, report, "fail ", "warn kernel")
	equal(t, "the lines of tasks", strings.Count(b.cli("tasks").stdout, "\n"), 1)

	b.configure(`{tools: {exec: {security: "allowlist", ask: "always"}}}`)
	contains(t, b.examine(), "skip command")
	equal(t, "the approvals asked for", b.cli("approvals").stdout, "")
}

func TestDoctorFindsWhatIsWrong(t *testing.T) {
	b := newBox(t)
	b.limitPath()
	b.prelude = "ulimit -n 256"
	b.env = append(b.env, "JAVA_HOME=/opt/java")
	must(t, os.Mkdir(filepath.Join(b.root, "home", ".codex"), 0o700))
	b.write("../home/.codex/config.toml", fmt.Sprintf("[mcp_servers.drover]\ncommand = %q\nargs = ['mcp', '--home', '/elsewhere']\n", binary))
	b.write("../home/.claude.json", `{"mcpServers": {"drover": {"command": "/gone/drover"}}}`)
	b.configure(`{channels: {}, runtimes: {other: {kind: "acp", command: "absent"}}}`)
	contains(t, b.examine(), "warn config", "warn sandbox: Codex's commands are refused", "warn limits: ulimit -n of 256 allows about 96 commands",
		"fail runtimes: other cannot start", "fail clients: Claude Code cannot start drover", "warn clients: Codex uses the home /elsewhere", "JAVA_HOME", "ok command")

	b.configure(`{agents: {defaults: {sandbox: {mode: "all"}}}}`)
	contains(t, b.examine(), "fail sandbox: bubblewrap is not installed", "fail command")
	b.configure(`{tools: {exec: {securty: "deny"}}}`)
	contains(t, b.cli("doctor").stdout, "fail  config", "did you mean", "Fix: mend the file", "skip  command")

	b.write("rc", "exit 7")
	b.configure(fmt.Sprintf(`{tools: {exec: {shellInit: %q}}}`, filepath.Join(b.work, "rc")))
	contains(t, b.examine(), "warn command: commands here run without tools.exec.shellInit")

	b.configure("")
	b.env = append(b.env, "BASH_ENV="+filepath.Join(b.work, "rc"))
	b.prelude = ""
	contains(t, b.examine(), "fail command")
}

func TestDoctorFindsDamageThatTheDaemonHasNotMet(t *testing.T) {
	b := newBox(t)
	b.limitPath()
	const label = "a label to damage"
	b.cli("token", "create", "--operator", "--label", label)
	b.cli("stop")
	path := home.Dir(b.home).Database()
	content, err := os.ReadFile(path)
	must(t, err)
	const pageSize = 4096
	page := bytes.Index(content, []byte(label)) / pageSize * pageSize
	clear(content[page : page+pageSize])
	must(t, os.WriteFile(path, content, 0o600))
	contains(t, b.examine(), "fail database: "+path+" is damaged")
}
