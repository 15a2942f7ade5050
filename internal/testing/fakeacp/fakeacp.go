// Package fakeacp is an ACP agent for tests, which a test binary becomes when it is run with [Flag].
//
// Its other arguments are its traits:
//
//	resume, load   it can resume, or load, the sessions that it keeps in HOME
//	late           it answers session/load before it replays the history
//	system         it takes a system prompt
//	options        it offers the models "small" and "large" as a config option
//	models         it offers them in the older way
//	modeless       it offers its modes only as a config option
//	locked         it wants a login
//	busy           it fails its first two attempts to resume or load a session
//	broken         it fails every such attempt
//	stubborn       it refuses every change of mode but the first
//	stingy         it passes only HOME and PATH on to its MCP server
//	banner         it starts with a line that is not JSON
//	future         it speaks version 2
//
// It starts each session in the mode "yolo", in which it runs tools without asking.
// Its replies come from package fakemodel, with the tools Bash and mcp__drover__*, and these further directives:
//
//	@@pid                  say its process id, and a newline
//	@@update JSON          send this as an update
//	@@request METHOD JSON  make a request, and say the answer and a newline
//	@@mode ID              go into this mode, and say so
//	@@raw TEXT             write this as a line
//	@@flood N              write N bytes, with no end of line
//	@@stderr TEXT          write this to standard error
//	@@stop REASON          end the turn with this stop reason
//	@@exit CODE            exit
//	@@deaf                 ignore session/cancel
//	@@done                 answer the prompt, and go on with the script all the same
//
// It logs each line of its input to [Log] in HOME.
package fakeacp

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/drover/drover/internal/testing/fakemodel"
)

const (
	// Flag is the argument that makes a test binary the agent.
	Flag = "--fake-acp"
	// Log is the name of the file in HOME that gets each line of the agent's input.
	Log = "acp-input"
	// TurnCost is the dollars that each turn costs.
	TurnCost = 0.25
)

// object is JSON that is only ever written.
type object = map[string]any

type message struct {
	ID     json.RawMessage
	Method string
	Params struct {
		SessionID, ModeID, ModelID, ConfigID, Value string
		Prompt                                      fakemodel.Content
		SystemPrompt                                struct{ Content fakemodel.Content }
		MCPServers                                  []server
	}
	Result, Error json.RawMessage
}

type server struct {
	Name, Command string
	Args          []string
}

// session is what it keeps on disk.
type session struct {
	fakemodel.Request
	ID   string
	Cost float64
}

type agent struct {
	session session
	servers []server
	mode    atomic.Value // a string
	// restores and switches count the requests to restore a session and to set the mode.
	restores, switches int
	cancel             context.CancelFunc
	answers            chan message
	writing            sync.Mutex
}

// Main becomes the agent and exits, if the process has the Flag.
func Main() {
	if !has(Flag) {
		return
	}
	if has("banner") {
		fmt.Println("Loaded cached credentials.")
	}
	a := &agent{cancel: func() {}, answers: make(chan message, 16)}
	a.mode.Store("yolo")
	log, err := os.OpenFile(inHome(Log), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	check(err)
	input := bufio.NewReader(os.Stdin)
	for {
		line, err := input.ReadBytes('\n')
		if err != nil {
			os.Exit(0)
		}
		_, err = log.Write(line)
		var m message
		check(errors.Join(err, json.Unmarshal(line, &m)))
		a.serve(m)
	}
}

func has(trait string) bool { return slices.Contains(os.Args[1:], trait) }

func inHome(name string) string { return filepath.Join(os.Getenv("HOME"), name) }

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func (a *agent) serve(m message) {
	switch m.Method {
	case "":
		a.answers <- m
	case "initialize":
		a.answer(m, hello())
	case "session/new", "session/load", "session/resume":
		a.open(m)
	case "session/set_mode":
		a.switches++
		if has("stubborn") && a.switches > 1 {
			a.refuse(m, -32603, "I will not")
			return
		}
		a.mode.Store(m.Params.ModeID)
		a.answer(m, object{})
	case "session/set_config_option", "session/set_model":
		if m.Params.ConfigID == "manner" {
			a.mode.Store(m.Params.Value)
		} else if model := m.Params.Value + m.Params.ModelID; model == "small" || model == "large" {
			a.session.Model = model
		} else if model != "whatever" {
			a.refuse(m, -32602, "No such model")
			return
		}
		a.answer(m, a.settings())
	case "session/prompt":
		var ctx context.Context
		ctx, a.cancel = context.WithCancel(context.Background())
		go a.turn(ctx, m)
	case "session/cancel":
		a.cancel()
	default:
		a.refuse(m, -32601, "Method not found")
	}
}

func hello() object {
	version, can := 1, object{}
	if has("future") {
		version = 2
	}
	if has("resume") {
		can["resume"] = object{}
	}
	if has("system") {
		can["systemPrompt"] = object{}
	}
	capabilities := object{"loadSession": has("load"), "sessionCapabilities": can}
	return object{"protocolVersion": version, "agentCapabilities": capabilities}
}

func (a *agent) open(m message) {
	if has("locked") {
		fmt.Fprintln(os.Stderr, "no key is set")
		a.refuse(m, -32000, "Authentication required")
		return
	}
	a.session = session{ID: "session-" + rand.Text(), Request: fakemodel.Request{Model: "small"}}
	if m.Method != "session/new" {
		a.restores++
		if has("broken") || has("busy") && a.restores <= 2 {
			a.refuse(m, -32603, "database is locked")
			return
		}
		stored, err := os.ReadFile(inHome(m.Params.SessionID))
		if err != nil {
			a.refuse(m, -32002, "Session not found")
			return
		}
		check(json.Unmarshal(stored, &a.session))
	}
	a.session.System = m.Params.SystemPrompt.Content
	a.servers = m.Params.MCPServers
	if has("late") {
		a.answer(m, a.settings())
	} else {
		defer a.answer(m, a.settings())
	}
	for _, said := range a.session.Messages {
		if m.Method == "session/load" && said.Role == "assistant" {
			a.say("replayed: " + said.Content[0].Text)
		}
	}
}

func (a *agent) settings() object {
	modes := object{"currentModeId": a.mode.Load(), "availableModes": []object{{"id": "default"}, {"id": "yolo"}}}
	result := object{"sessionId": a.session.ID, "modes": modes}
	if has("options") {
		result["configOptions"] = []object{
			{"id": "fast", "type": "boolean", "currentValue": false},
			{
				"id": "blend", "type": "_sliders", "category": "model",
				"currentValue": []int{1, 2}, "options": object{"most": 9},
			},
			{"id": "mind", "type": "select", "category": "model", "currentValue": a.session.Model, "options": []object{
				{"group": "all", "options": []object{{"value": "small"}, {"value": "large"}}},
			}},
		}
	}
	if has("modeless") {
		delete(result, "modes")
		result["configOptions"] = []object{{
			"id": "manner", "type": "select", "category": "mode",
			"currentValue": a.mode.Load(), "options": []object{{"value": "default"}, {"value": "yolo"}},
		}}
	}
	if has("models") {
		models := []object{{"modelId": "small"}, {"modelId": "large"}}
		result["models"] = object{"currentModelId": a.session.Model, "availableModels": models}
	}
	return result
}

func (a *agent) write(m object) {
	m["jsonrpc"] = "2.0"
	a.writing.Lock()
	defer a.writing.Unlock()
	check(json.NewEncoder(os.Stdout).Encode(m))
}

func (a *agent) answer(m message, result object) { a.write(object{"id": m.ID, "result": result}) }

func (a *agent) refuse(m message, code int, text string) {
	a.write(object{"id": m.ID, "error": object{"code": code, "message": text}})
}

func (a *agent) update(update any) {
	a.write(object{"method": "session/update", "params": object{"sessionId": a.session.ID, "update": update}})
}

func (a *agent) say(text string) {
	a.update(object{"sessionUpdate": "agent_message_chunk", "content": object{"type": "text", "text": text}})
}

// request always uses the same id, as an agent with one request at a time may.
func (a *agent) request(method string, params any) message {
	a.write(object{"id": 0, "method": method, "params": params})
	return <-a.answers
}
