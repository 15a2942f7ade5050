package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/testing/testenv"
)

// withOnly puts a client's CLI, named by a variable, on a PATH that can hold no other copy of it.
func (b *box) withOnly(client, variable string, others ...string) {
	b.t.Helper()
	program := os.Getenv(variable)
	if program == "" {
		testenv.Missing(b.t, "the path of a "+client+" CLI in "+variable)
	} else if testing.Short() {
		b.t.Skip("a real client is slow")
	}
	b.withPath(append(others, "bash", "sh", "cat", "env", "git", "uname", "ps")...)
	must(b.t, os.Symlink(program, filepath.Join(b.root, "bin", client)))
}

// withPath leaves only these programs on PATH, so that `drover install` finds none of the machine's clients.
func (b *box) withPath(programs ...string) {
	b.t.Helper()
	dir := filepath.Join(b.root, "bin")
	must(b.t, os.Mkdir(dir, 0o700))
	for _, program := range programs {
		must(b.t, os.Symlink(testenv.Need(b.t, program), filepath.Join(dir, program)))
	}
	b.env = append(slices.DeleteFunc(b.env, func(entry string) bool { return strings.HasPrefix(entry, "PATH=") }), "PATH="+dir)
}

// loopbackOnly sends whatever else a client would fetch to its scripted server, which has nothing.
func loopbackOnly(url string) []string {
	return []string{"HTTPS_PROXY=" + url, "HTTP_PROXY=" + url, "NO_PROXY=127.0.0.1"}
}

// writeAtHome and readAtHome take a path within the user's home.
func (b *box) writeAtHome(name, content string) {
	b.t.Helper()
	must(b.t, os.MkdirAll(filepath.Dir(filepath.Join(b.root, "home", name)), 0o700))
	b.write("../home/"+name, content)
}

func (b *box) readAtHome(name string) string { return b.read("../home/" + name) }

// install runs install or uninstall, which must succeed, and returns what it says.
func (b *box) install(args ...string) string {
	b.t.Helper()
	done := b.cli(args...)
	if done.code != 0 {
		b.t.Fatalf("%v: %+v", args, done)
	}
	return done.stdout
}

// toolDescriptions returns what each tool says of itself, by name.
func (b *box) toolDescriptions() map[string]string {
	b.t.Helper()
	var list wire.Tools
	must(b.t, b.call(wire.ListTools, obj{}, &list))
	descriptions := map[string]string{}
	for _, tool := range list.Tools {
		descriptions[tool.Name] = tool.Description
	}
	return descriptions
}
