package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover/drover/internal/testing/testenv"
)

// homeWithFiles returns a user's home in which each file holds its own name. /tmp would be hidden anyway.
func homeWithFiles(t *testing.T, names string) string {
	t.Helper()
	testenv.Need(t, "bwrap")
	home, err := os.MkdirTemp("/var/tmp", "user")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(home)) })
	for name := range strings.FieldsSeq(names) {
		path := filepath.Join(home, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(name+"\n"), 0o600))
	}
	return home
}

func TestTheSandboxHidesCredentials(t *testing.T) {
	b := newBox(t)
	const files = ".ssh/key .netrc .git-credentials .config/gh/hosts.yml .npmrc .pypirc .cargo/credentials.toml " +
		".kube/config .config/gcloud/credentials.db .azure/token .claude/.credentials.json .codex/auth.json " +
		"xdg/gh/hosts.yml xdg/git/credentials clusters/a clusters/b api-key private .cargo/config.toml xdg/git/ignore"
	home := homeWithFiles(t, files)
	b.env = append(b.env, "HOME="+home, "XDG_CONFIG_HOME="+home+"/xdg",
		"KUBECONFIG="+home+"/clusters/a:"+home+"/clusters/b")
	readWith := func(visible string) string {
		b.configure(fmt.Sprintf(`{runtimes: {claude: {apiKeyFile: "~/api-key"}},
			agents: {defaults: {sandbox: {mode: "all", hidden: ["~/private"], visible: [%s]}}}}`, visible))
		return strings.Join(strings.Fields(b.cli("exec", "cd; cat "+files).stdout), " ")
	}
	const plain = ".cargo/config.toml xdg/git/ignore"
	equal(t, "what can be read", readWith(""), plain)
	equal(t, "opening files that build tools need", b.cli("exec", "cat ~/.npmrc ~/.netrc"), ran{})
	equal(t, "what can be read with visible", readWith(`"~/.npmrc", "~/xdg/gh", "~/api-key", "~/private"`),
		".npmrc xdg/gh/hosts.yml "+plain)

	readWith(`"~/.ssh/known_hosts"`)
	contains(t, b.cli("exec", "true").stderr, "~/.ssh is hidden as a whole")
}

func TestAWorkerHidesItsOwnSecretsFromAConfinedCaller(t *testing.T) {
	f := newFleet(t)
	dir := homeWithFiles(t, "plain")
	f.server.tokenFile = dir + "/token"
	must(t, os.WriteFile(f.server.tokenFile, []byte(natsToken), 0o600))
	f.worker("big", "")
	f.laptop.reconfigure(`agents: {defaults: {sandbox: {mode: "all"}}}`)
	equal(t, "what can be read", f.laptop.cli("exec", "--node", "big", "cat "+dir+"/*").stdout, "plain\n")
}
