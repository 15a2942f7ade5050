package e2e

import (
	"context"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drover/drover/internal/client/edit"
)

func TestEveryToolSaysWhatItCanDo(t *testing.T) {
	m := newBox(t).mcp()
	var list mcp.ListToolsResult
	must(t, json.Unmarshal(m.reply(m.send("tools/list", obj{})).Result, &list))
	equal(t, "the number of tools", len(list.Tools), 8)
	for _, tool := range list.Tools {
		reads := tool.Name == "sessions_list" || tool.Name == "sessions_history"
		equal(t, "whether "+tool.Name+" is read-only", tool.Annotations.ReadOnlyHint, reads)
		equal(t, "whether "+tool.Name+" is destructive", *tool.Annotations.DestructiveHint, !reads)
	}
}

func TestGeminisOrderingArgumentIsIgnored(t *testing.T) {
	m := newBox(t).mcp()
	contains(t, m.exec("echo is-$((6*7))", obj{"wait_for_previous": true}).Text, "is-42")
	equal(t, "whether a list is refused", m.tool("process", obj{"action": "list", "wait_for_previous": false}).Refused, false)
}

//nolint:staticcheck // the protocols that clients speak have roots
func TestCommandsRunInTheClientsRoot(t *testing.T) {
	b := newBox(t)
	root := func(dir string) *mcp.Root { return &mcp.Root{URI: (&url.URL{Scheme: "file", Path: dir}).String()} }
	project := filepath.Join(b.root, "my project")
	must(t, os.Mkdir(project, 0o700))
	client := mcp.NewClient(&mcp.Implementation{Name: "editor", Version: "1"}, nil)
	client.AddRoots(root(filepath.Join(b.root, "gone")), root(project))
	session, err := client.Connect(t.Context(), &mcp.CommandTransport{Command: b.command("mcp")},
		&mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
	must(t, err)
	defer session.Close()
	folder := func(ctx context.Context) string {
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "exec", Arguments: obj{"command": "pwd"}})
		must(t, err)
		return result.Content[0].(*mcp.TextContent).Text
	}
	contains(t, folder(t.Context()), project)

	client.AddRoots(root(b.work))
	eventually(t, "the root that the server was started in", func() bool {
		return strings.Contains(folder(t.Context()), b.work)
	})
}

func TestCursorGetsItsProjectAndKeepsItsRules(t *testing.T) {
	b := newBox(t)
	b.withPath("sh", "bash", "rm")
	b.install("install", "cursor", "--trust")
	var args []string
	edit.JSON(b.readAtHome(".cursor/mcp.json")).Get("mcpServers.drover.args", &args)
	start := func(workspace string) *mcpClient {
		cmd := b.command(strings.Split(strings.ReplaceAll(strings.Join(args, "\n"), "${workspaceFolder}", workspace), "\n")...)
		cmd.Dir = filepath.Join(b.root, "home")
		return startMCP(t, cmd, "cursor-vscode")
	}
	contains(t, start("${workspaceFolder}").exec("pwd").Text, filepath.Join(b.root, "home"))
	m := start(b.work)
	contains(t, m.exec("pwd").Text, b.work)

	b.write("precious", "kept")
	b.writeAtHome(".cursor/cli-config.json", `{"permissions": {"deny": ["Shell(rm)"]}}`)
	equal(t, "whether rm is refused", m.tool("exec", obj{"command": "rm precious"}).Refused, true)
	equal(t, "the file", b.read("precious"), "kept")
}

func TestASecondInstallMendsASetUpWithoutRules(t *testing.T) {
	b := newInstallBox(t, nil)
	server := obj{"command": b.binary, "args": []string{"mcp", "--home", b.home}}
	for name, content := range map[string]obj{
		".gemini/settings.json":          {"mcpServers": obj{"drover": server}},
		".cursor/mcp.json":               {"mcpServers": obj{"drover": server}},
		".cursor/permissions.json":       {"mcpAllowlist": []string{"mine:*", "drover:*"}},
		".openclaw/openclaw.json":        {"mcp": obj{"servers": obj{"drover": server}}},
		".config/opencode/opencode.json": {"mcp": obj{"drover": obj{"command": []string{b.binary, "mcp", "--home", b.home}}}},
	} {
		text, err := json.Marshal(content)
		must(t, err)
		b.writeAtHome(name, string(text))
	}
	const leak = "can get around"
	equal(t, "the leaks that doctor finds", strings.Count(b.cli("doctor").stdout, leak), 4)
	for _, client := range []string{"gemini", "cursor", "openclaw", "opencode"} {
		b.install("install", client)
	}
	omits(t, b.cli("doctor").stdout, leak)
	omits(t, b.readAtHome(".cursor/permissions.json"), "drover")
}
