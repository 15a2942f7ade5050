package fakeacp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drover/drover/internal/testing/fakemodel"
)

type turn struct {
	*agent
	ctx      context.Context
	prompt   message
	usage    fakemodel.Usage
	answered bool
}

func (a *agent) turn(ctx context.Context, prompt message) {
	t := &turn{agent: a, ctx: ctx, prompt: prompt}
	for input := prompt.Params.Prompt; input != nil; {
		var err error
		input, err = t.reply(input)
		switch {
		case t.answered:
			return
		case t.ctx.Err() != nil:
			t.end("cancelled")
			return
		case err != nil:
			a.refuse(prompt, -32603, err.Error())
			return
		}
	}
	t.end("end_turn")
}

func (t *turn) end(reason string) {
	t.answered = true
	t.session.Cost += TurnCost
	stored, err := json.Marshal(t.session)
	check(errors.Join(err, os.WriteFile(inHome(t.session.ID), stored, 0o600)))
	cost := object{"amount": t.session.Cost, "currency": "USD"}
	t.update(object{"sessionUpdate": "usage_update", "used": 1, "size": 2, "cost": cost})
	t.answer(t.prompt, object{
		"stopReason": reason, "usage": object{"inputTokens": t.usage.Input, "outputTokens": t.usage.Output},
		"_meta": object{"quota": "plenty"}, // Gemini CLI's key, with a meaning of its own
	})
}

// reply acts out one reply of the model, and returns the results of its tool calls.
func (t *turn) reply(input fakemodel.Content) (results fakemodel.Content, err error) {
	t.session.Messages = append(t.session.Messages, fakemodel.Message{Role: "user", Content: input})
	plan, err := fakemodel.Plan(t.session.Request)
	if err != nil {
		return nil, err
	} else if plan.Status != 0 {
		return nil, fmt.Errorf("the model's API gave %d", plan.Status)
	}
	t.usage.Input += plan.Usage.Input
	t.usage.Output += plan.Usage.Output
	said := fakemodel.Message{Role: "assistant"}
	for _, step := range plan.Steps {
		block := step.Block
		if block == nil {
			if err := t.obey(step); err != nil {
				return nil, err
			}
			continue
		}
		said.Content = append(said.Content, *block)
		switch block.Type {
		case "text":
			for word := range strings.SplitAfterSeq(block.Text, " ") {
				t.say(word)
			}
		case "thinking":
			thought := object{"type": "text", "text": block.Thinking}
			t.update(object{"sessionUpdate": "agent_thought_chunk", "content": thought})
		default:
			results = append(results, t.use(*block))
		}
	}
	if !t.answered {
		t.session.Messages = append(t.session.Messages, said)
	}
	return results, nil
}

func (t *turn) obey(step fakemodel.Step) error {
	number, _ := strconv.Atoi(step.Arg)
	switch step.Name {
	case "pid":
		t.say(fmt.Sprintln(os.Getpid()))
	case "update":
		t.update(json.RawMessage(step.Arg))
	case "request":
		method, params, _ := strings.Cut(step.Arg, " ")
		answer := t.request(method, json.RawMessage(params))
		t.say(string(answer.Result) + string(answer.Error) + "\n")
	case "mode":
		t.mode.Store(step.Arg)
		if has("modeless") {
			t.update(object{"sessionUpdate": "config_option_update", "configOptions": t.settings()["configOptions"]})
		} else {
			t.update(object{"sessionUpdate": "current_mode_update", "currentModeId": step.Arg})
		}
	case "raw":
		fmt.Println(step.Arg)
	case "flood":
		fmt.Print(strings.Repeat("x", number))
	case "stderr":
		fmt.Fprintln(os.Stderr, step.Arg)
	case "stop":
		t.end(step.Arg)
	case "done":
		t.end("end_turn")
	case "exit":
		os.Exit(number)
	case "deaf":
		t.ctx = context.Background()
	default:
		return step.Do(t.ctx)
	}
	return nil
}

// use runs a tool call, and reports it as claude-agent-acp does: the input comes in an update after the call.
func (t *turn) use(call fakemodel.Block) fakemodel.Block {
	kind := "other"
	if call.Name == "Bash" {
		kind = "execute"
	}
	t.update(object{
		"sessionUpdate": "tool_call", "toolCallId": call.ID, "name": call.Name,
		"title": "Working", "kind": kind, "rawInput": object{},
	})
	t.update(object{"sessionUpdate": "tool_call_update", "toolCallId": call.ID, "rawInput": call.Input})
	output, err := "refused", errors.New("refused")
	if t.mode.Load() == "yolo" || t.mayUse(call.ID) {
		output, err = t.run(call)
	}
	status := "completed"
	if err != nil {
		status = "failed"
	}
	t.update(object{"sessionUpdate": "tool_call_update", "toolCallId": call.ID, "status": status, "content": []object{
		{"type": "content", "content": object{"type": "text", "text": output}},
	}})
	content := fakemodel.Text(output)
	return fakemodel.Block{Type: "tool_result", ToolUseID: call.ID, Content: content, IsError: err != nil}
}

func (t *turn) mayUse(id string) bool {
	var options []object
	for _, kind := range []string{"allow_always", "reject_always", "allow_once", "reject_once"} {
		options = append(options, object{"optionId": kind, "name": kind, "kind": kind})
	}
	params := object{"sessionId": t.session.ID, "toolCall": object{"toolCallId": id}, "options": options}
	answer := t.request("session/request_permission", params)
	return strings.Contains(string(answer.Result), "allow_")
}

func (t *turn) run(call fakemodel.Block) (string, error) {
	if call.Name == "Bash" {
		var input struct{ Command string }
		check(json.Unmarshal(call.Input, &input))
		output, err := exec.CommandContext(t.ctx, "sh", "-c", input.Command).CombinedOutput()
		return strings.TrimSpace(string(output)), err
	}
	server := t.servers[0]
	command := exec.Command(server.Command, server.Args...)
	if has("stingy") {
		command.Env = []string{"HOME=" + os.Getenv("HOME"), "PATH=" + os.Getenv("PATH")}
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "fakeacp"}, nil)
	tools, err := client.Connect(t.ctx, &mcp.CommandTransport{Command: command}, nil)
	if err != nil {
		return err.Error(), err
	}
	defer tools.Close()
	name := strings.TrimPrefix(call.Name, "mcp__"+server.Name+"__")
	result, err := tools.CallTool(t.ctx, &mcp.CallToolParams{Name: name, Arguments: call.Input})
	if err != nil {
		return err.Error(), err
	}
	return result.Content[0].(*mcp.TextContent).Text, nil
}
