package fakeclaude

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drover/drover/internal/testing/fakemodel"
)

// mcpServers connects to each stdio server at the first call of one of its tools.
type mcpServers struct {
	connect map[string]func() (*mcp.ClientSession, error)
}

type serverConfig struct {
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
}

// configure takes the values of --mcp-config, each JSON or the path of a file.
func (m *mcpServers) configure(configs []string) error {
	m.connect = map[string]func() (*mcp.ClientSession, error){}
	for _, config := range configs {
		data, err := []byte(config), error(nil)
		if !strings.HasPrefix(config, "{") {
			data, err = os.ReadFile(config)
		}
		var file struct {
			Servers map[string]serverConfig `json:"mcpServers"`
		}
		if err == nil {
			err = json.Unmarshal(data, &file)
		}
		if err != nil {
			return fmt.Errorf("invalid MCP configuration: %w", err)
		}
		for name, server := range file.Servers {
			m.connect[name] = sync.OnceValues(server.start)
		}
	}
	return nil
}

var variable = regexp.MustCompile(`\$\{\w+\}`)

func expand(s string) string { return variable.ReplaceAllStringFunc(s, os.ExpandEnv) }

func (s serverConfig) start() (*mcp.ClientSession, error) {
	cmd := exec.Command(expand(s.Command))
	for _, arg := range s.Args {
		cmd.Args = append(cmd.Args, expand(arg))
	}
	cmd.Env = os.Environ()
	for name, value := range s.Env {
		cmd.Env = append(cmd.Env, name+"="+expand(value))
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "claude-code", Version: "2.1.358"}, nil)
	return client.Connect(context.Background(), &mcp.CommandTransport{Command: cmd}, nil)
}

func (m *mcpServers) call(ctx context.Context, call fakemodel.Block) (string, error) {
	server, tool, _ := strings.Cut(strings.TrimPrefix(call.Name, "mcp__"), "__")
	connect, ok := m.connect[server]
	if !ok {
		return "", noSuchTool(call.Name)
	}
	session, err := connect()
	if err != nil {
		return "", err
	}
	result, err := session.CallTool(ctx, &mcp.CallToolParams{
		Meta: mcp.Meta{"claudecode/toolUseId": call.ID}, Name: tool, Arguments: call.Input,
	})
	if err != nil {
		return "", err
	}
	var texts []string
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			texts = append(texts, text.Text)
		}
	}
	switch {
	case result.IsError:
		return "", errors.New(strings.Join(texts, "\n"))
	case result.StructuredContent != nil: // the real CLI then hides the text from the model
		data, err := json.Marshal(result.StructuredContent)
		return string(data), err
	}
	return strings.Join(texts, "\n"), nil
}
