package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api/wire"
)

// droverMCP is drover as an agent uses it: through `drover mcp`, in the default configuration.
type droverMCP struct {
	*peer
	state string
}

func startDrover(home string) (_ system, err error) {
	d := &droverMCP{state: filepath.Join(home, "drover")}
	if d.peer, err = startPeer(home, func(message) {}, *droverBinary, "mcp", "--home", d.state); err != nil {
		return nil, err
	}
	const hello = `{"protocolVersion": "2025-06-18", "capabilities": {}, ` +
		`"clientInfo": {"name": "bench", "version": "1"}}`
	return d, errors.Join(d.call("initialize", json.RawMessage(hello), nil), d.notify("notifications/initialized"))
}

type toolCall struct {
	Name      string `json:"name"`
	Arguments any    `json:"arguments"`
}

func (d *droverMCP) tool(name string, arguments any) (text string, details drover.Result, err error) {
	var result struct {
		Content [1]struct{ Text string }
		IsError bool
		Meta    struct {
			Details drover.Result `json:"drover/details"`
		} `json:"_meta"`
	}
	err = d.call("tools/call", toolCall{name, arguments}, &result)
	if result.IsError {
		err = errors.New(result.Content[0].Text)
	}
	return result.Content[0].Text, result.Meta.Details, err
}

// exec returns the id of a command whose output was too long to show.
func (d *droverMCP) exec(command string) (id string, err error) {
	arguments := wire.Exec{Command: wire.Command{Line: command}, YieldMs: new(waitTimeout.Milliseconds())}
	text, result, err := d.tool(wire.ExecTool, arguments)
	if err == nil && (result.ExitCode == nil || *result.ExitCode != 0) {
		err = fmt.Errorf("%s: %.200s", command, text)
	}
	return result.ID, err
}

func (d *droverMCP) run(command string) error {
	_, err := d.exec(command)
	return err
}

func (d *droverMCP) spawn(command string, pty bool) (string, error) {
	_, result, err := d.tool(wire.ExecTool, wire.Exec{Command: wire.Command{Line: command, Pty: pty}, Background: true})
	return result.ID, err
}

func (d *droverMCP) process(arguments wire.Process) error {
	_, _, err := d.tool(wire.ProcessTool, arguments)
	return err
}

func (d *droverMCP) poll(id string) (string, bool, error) {
	arguments := wire.Process{Action: "poll", SessionID: id, Timeout: new(waitTimeout.Milliseconds())}
	_, result, err := d.tool(wire.ProcessTool, arguments)
	return result.Output, result.Status != drover.Running, err
}

func (d *droverMCP) write(id, text string) error {
	return d.process(wire.Process{Action: "write", SessionID: id, Data: text})
}
