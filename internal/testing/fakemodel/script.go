// Package fakemodel is a scripted model for tests: a Messages API on loopback
// for the real Claude Code CLI, and the source of package fakeclaude's replies.
//
// The model obeys the lines of the newest prompt that start with @@:
//
//	@@say TEXT         a text block
//	@@think TEXT       a thinking block
//	@@big N            a text block of N bytes
//	@@tool NAME JSON   call a tool and end this reply; later lines follow its result
//	@@also NAME JSON   call a tool along with the next @@tool
//	@@echo             say the latest tool results, each as "RESULT: text" or "ERROR: text"
//	@@prompt           say the prompt
//	@@recall TEXT      say "yes" or "no": is TEXT in the history before this prompt?
//	@@system TEXT      say "yes" or "no": is TEXT in the system prompt?
//	@@model            say the model's name
//	@@credential       say what [Credential] makes of the caller's, or "none"
//	@@sleep SECONDS    wait
//	@@await PATH       wait until the file exists
//	@@touch PATH       create the file
//	@@hang             wait until the caller gives up
//	@@http STATUS      fail this reply, before it says anything
//	@@tokens IN OUT    this reply's usage, instead of 100 and 10
//	@@later DIRECTIVE  (no @@) add to the script of later prompts that have none,
//	                   such as the notice of a background agent's end
//
// A script that ends on @@tool gets an @@echo. A reply with no content says "ok".
// Package fakeclaude adds directives about the CLI itself, which the API refuses.
package fakemodel

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// Use returns the script's line that calls a tool with input, as JSON.
func Use(tool string, input any) string {
	data, err := json.Marshal(input)
	if err != nil {
		panic(err)
	}
	return fmt.Sprintf("@@tool %s %s\n", tool, data)
}

// Bash returns the script's line that runs a command.
func Bash(command string) string { return Use("Bash", map[string]string{"command": command}) }

// Agent returns the script's line that starts a background agent, with a script of its own.
func Agent(script string) string {
	return Use("Agent", map[string]string{"description": "scripted", "prompt": script})
}

// Credential describes a secret without giving it away. Its kind is "key" or "oauth".
func Credential(kind, secret string) string {
	return fmt.Sprintf("%s %.8x", kind, sha256.Sum256([]byte(secret)))
}

// Reply is what the model does about one request.
type Reply struct {
	// Status, if not 0, is the HTTP status with which it fails instead.
	Status int
	Usage  Usage
	Steps  []Step
}

// Usage counts tokens, as the API does.
type Usage struct {
	Input  int `json:"input_tokens"`
	Output int `json:"output_tokens"`
}

// Step is a block of content or, if that is nil, a directive to carry out.
type Step struct {
	Block     *Block
	Name, Arg string
}

// Plan works out the reply from the conversation alone, so the model has no state.
func Plan(request Request) (Reply, error) {
	turn := request.turn()
	reply := Reply{Usage: Usage{Input: 100, Output: 10}}
	hasContent := false
	for _, step := range turn.nextSteps() {
		var err error
		switch step.Name {
		case "http":
			reply.Status, err = strconv.Atoi(step.Arg)
		case "tokens":
			_, err = fmt.Sscan(step.Arg, &reply.Usage.Input, &reply.Usage.Output)
		default:
			step.Block, err = request.content(turn, step)
			hasContent = hasContent || step.Block != nil
			reply.Steps = append(reply.Steps, step)
		}
		if err != nil {
			return Reply{}, fmt.Errorf("cannot follow @@%s %s: %w", step.Name, step.Arg, err)
		}
	}
	if !hasContent {
		reply.Steps = append(reply.Steps, Step{Block: text("ok")})
	}
	return reply, nil
}

// content is nil for a directive that says nothing.
func (r Request) content(turn turn, step Step) (*Block, error) {
	switch step.Name {
	case "say":
		return text(step.Arg), nil
	case "think":
		return &Block{Type: "thinking", Thinking: step.Arg, Signature: "c2NyaXB0ZWQ="}, nil
	case "big":
		size, err := strconv.ParseUint(step.Arg, 10, 29)
		if err != nil {
			return nil, err
		}
		return text(strings.Repeat("x", int(size))), nil
	case "tool", "also":
		name, input, found := strings.Cut(step.Arg, " ")
		if !found {
			input = "{}"
		}
		block := &Block{Type: "tool_use", ID: "toolu_" + rand.Text(), Name: name}
		return block, json.Unmarshal([]byte(input), &block.Input)
	case "echo":
		return text(r.latestResults()), nil
	case "prompt":
		return text(turn.prompt), nil
	case "recall":
		return yesOrNo(strings.Contains(turn.history.allText(), step.Arg)), nil
	case "system":
		return yesOrNo(strings.Contains(r.System.allText(), step.Arg)), nil
	case "model":
		return text(r.Model), nil
	case "credential":
		if r.Credential == "" {
			return text("none"), nil
		}
		return text(r.Credential), nil
	}
	return nil, nil
}

func text(s string) *Block { return &Block{Type: "text", Text: s} }

func yesOrNo(yes bool) *Block {
	if yes {
		return text("yes")
	}
	return text("no")
}

// Do carries out a step that has no Block. It fails if ctx ends first.
func (s Step) Do(ctx context.Context) error {
	switch s.Name {
	case "sleep":
		duration, err := time.ParseDuration(s.Arg + "s")
		if err != nil {
			return err
		}
		return sleep(ctx, duration)
	case "await":
		for {
			if _, err := os.Stat(s.Arg); err == nil {
				return nil
			}
			if err := sleep(ctx, 5*time.Millisecond); err != nil {
				return err
			}
		}
	case "touch":
		return os.WriteFile(s.Arg, nil, 0o644)
	case "hang":
		<-ctx.Done()
		return ctx.Err()
	}
	return fmt.Errorf("unknown directive @@%s", s.Name)
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
