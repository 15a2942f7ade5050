package claude

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
)

// ToolCall is a call that waits for the host's decision.
type ToolCall struct {
	// ID is the call's [Block.ToolUseID]. It is the same when a host that has
	// adopted the turn is asked again, so a stored answer can be found by it.
	ID string `json:"id"`
	// TurnID is the turn's [Prompt.ID].
	TurnID string `json:"turnId"`
	// Name is a native tool, such as Bash, or mcp__<server>__<tool>.
	Name string `json:"name"`
	// Input is a JSON object.
	Input json.RawMessage `json:"input,omitempty"`
	// Dir is the CLI's current folder, which a cd in Bash moves. It may be empty.
	Dir string `json:"dir,omitempty"`
	// AgentID is set if one of the CLI's own sub-agents makes the call.
	AgentID string `json:"agentId,omitempty"`
}

// Decision answers a [ToolCall]. The zero value denies it.
type Decision struct {
	Allow bool
	// Input, a JSON object, replaces the input of an allowed call.
	Input json.RawMessage
	// Reason tells the model why the call is denied.
	Reason string
}

// Question is one of the one to four in a call of the AskUserQuestion tool.
type Question struct {
	Text string `json:"question"`
	// Header is a label of a word or two.
	Header string `json:"header"`
	// Choices are two to four. An answer need not be one of them.
	Choices     []Choice `json:"options"`
	MultiSelect bool     `json:"multiSelect"`
}

// Choice is an answer that the model suggests.
type Choice struct {
	Label       string `json:"label"`
	Description string `json:"description"`
}

const (
	questionTool = "AskUserQuestion"
	unanswered   = "Nobody answered. Use your best judgment and go on."
)

func deny(format string, args ...any) Decision {
	return Decision{Reason: fmt.Sprintf(format, args...)}
}

// decide asks the host, and denies the call if anything about that goes wrong.
func (c Config) decide(ctx context.Context, call ToolCall) (decision Decision) {
	defer denyOnPanic(&decision)
	if call.Name == questionTool {
		return c.ask(ctx, call)
	}
	if c.Permit == nil {
		return deny("The host allows no tool calls.")
	}
	permit, err := c.Permit(ctx, call)
	switch {
	case err != nil:
		return deny("The host failed to decide on this call: %v", err)
	case !permit.Allow:
		return Decision{Reason: cmp.Or(permit.Reason, "The host denied this call.")}
	case len(permit.Input) > 0 && (!isObject(permit.Input) || !json.Valid(permit.Input)):
		return deny("The host replaced the input with something that is not a JSON object.")
	default:
		return Decision{Allow: true, Input: permit.Input}
	}
}

// confirm has a person decide a call that the CLI will not run on the host's word alone.
func (c Config) confirm(ctx context.Context, call ToolCall, reason string) (decision Decision) {
	defer denyOnPanic(&decision)
	reason = cmp.Or(reason, "it matches an ask rule of Claude Code, or touches a protected path")
	if c.Confirm == nil {
		return deny("This call needs a person's approval (%s), and there is nobody to ask.", reason)
	}
	err := c.Confirm(ctx, call, reason)
	if err != nil {
		return Decision{Reason: err.Error()}
	}
	return Decision{Allow: true}
}

func denyOnPanic(decision *Decision) {
	failure := recover()
	if failure != nil {
		*decision = deny("The host failed to decide on this call: %v", failure)
	}
}

func (c Config) ask(ctx context.Context, call ToolCall) Decision {
	var input map[string]json.RawMessage
	var questions []Question
	err := json.Unmarshal(call.Input, &input)
	if err == nil {
		err = json.Unmarshal(input["questions"], &questions)
	}
	if err != nil || !wellFormed(questions) {
		return deny("Ask 1 to 4 questions, each with its text and 2 to 4 options.")
	}
	if c.Ask == nil {
		return deny(unanswered)
	}
	given, err := c.Ask(ctx, call, questions)
	answers := map[string]string{}
	for _, question := range questions {
		if answer := given[question.Text]; answer != "" {
			answers[question.Text] = answer
		}
	}
	if err != nil || len(answers) == 0 {
		return deny(unanswered)
	}
	input["answers"] = encode(answers)
	return Decision{Allow: true, Input: encode(input)}
}

func wellFormed(questions []Question) bool {
	for _, question := range questions {
		if question.Text == "" || len(question.Choices) < 2 || len(question.Choices) > 4 {
			return false
		}
	}
	return len(questions) >= 1 && len(questions) <= 4
}
