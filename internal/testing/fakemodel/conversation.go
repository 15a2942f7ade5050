package fakemodel

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// Request is a call of the Messages API.
type Request struct {
	Model    string    `json:"model"`
	System   Content   `json:"system"`
	Messages []Message `json:"messages"`
	Stream   bool      `json:"stream"`
	Tools    []Tool    `json:"tools"`
	// Credential is the caller's, as the function of that name describes it.
	Credential string `json:"-"`
}

// Tool is one that a request offers.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Deferred says that the model does not see it until it has searched for it.
	Deferred bool `json:"defer_loading"`
}

// Message is one side's part of a conversation.
type Message struct {
	Role    string  `json:"role"`
	Content Content `json:"content"`
}

// Content is a list of blocks. In JSON it may also be a string.
type Content []Block

// Block is text, a thought, a tool call or its result.
type Block struct {
	Type      string          `json:"type"`
	Text      string          `json:"text,omitempty"`
	Thinking  string          `json:"thinking,omitempty"`
	Signature string          `json:"signature,omitempty"`
	ID        string          `json:"id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Input     json.RawMessage `json:"input,omitempty"`
	ToolUseID string          `json:"tool_use_id,omitempty"`
	Content   Content         `json:"content,omitempty"`
	IsError   bool            `json:"is_error,omitempty"`
}

// Text returns the content that is only s.
func Text(s string) Content { return Content{*text(s)} }

// UnmarshalJSON implements [json.Unmarshaler].
func (c *Content) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]Block)(c))
	}
	*c = Text("")
	return json.Unmarshal(data, &(*c)[0].Text)
}

func (c Content) allText() string {
	var texts []string
	for _, block := range c {
		texts = append(texts, block.Text+string(block.Input)+block.Content.allText())
	}
	return strings.Join(texts, "\n")
}

var (
	directive = regexp.MustCompile(`(?m)^@@(\w+)[ \t]*(.*)$`)
	// reminder is a note that the real CLI adds to prompts and tool results.
	reminder = regexp.MustCompile(`(?s)\s*<system-reminder>.*?</system-reminder>\s*`)
)

// openClawContext marks a note that OpenClaw sends after a prompt, as if it were the user's.
const openClawContext = "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>"

// turn is the state of the conversation at its newest prompt.
type turn struct {
	prompt  string
	history Content // all before the prompt
	replies int     // since the prompt
}

func (r Request) turn() turn {
	var t turn
	var all Content
	for _, message := range r.Messages {
		if at := message.promptIndex(); at >= 0 {
			t = turn{prompt: message.Content[at].Text, history: slices.Concat(all, message.Content[:at])}
		}
		if message.Role == "assistant" {
			t.replies++
		}
		all = append(all, message.Content...)
	}
	return t
}

// Prompt returns the newest prompt, and how many replies it has had.
func (r Request) Prompt() (text string, replies int) {
	t := r.turn()
	return t.prompt, t.replies
}

// promptIndex finds the block that is a prompt, or returns -1. It is the last,
// since the real CLI merges a prompt that got no reply with the next one.
func (m Message) promptIndex() int {
	if m.Role != "user" {
		return -1
	}
	onlyReminder := -1
	for i, block := range slices.Backward(m.Content) {
		switch {
		case block.Type == "tool_result":
			return -1
		case block.Type != "text":
		case strings.Contains(block.Text, openClawContext) && !directive.MatchString(block.Text):
		case reminder.ReplaceAllString(block.Text, "") != "":
			return i
		default:
			onlyReminder = i
		}
	}
	return onlyReminder
}

func parse(script string) []Step {
	var steps []Step
	for _, match := range directive.FindAllStringSubmatch(reminder.ReplaceAllString(script, "\n"), -1) {
		steps = append(steps, Step{Name: match[1], Arg: match[2]})
	}
	return steps
}

// script is the prompt's own, or else the newest that @@later has left.
func (t turn) script() []Step {
	steps := parse(t.prompt)
	for i := len(t.history) - 1; i >= 0 && len(steps) == 0; i-- {
		for _, step := range parse(t.history[i].Text) {
			if step.Name == "later" {
				steps = append(steps, parse("@@"+step.Arg)...)
			}
		}
	}
	return steps
}

// nextSteps are those of the reply that is due.
func (t turn) nextSteps() []Step {
	var due []Step
	reply := 0
	for _, step := range t.script() {
		if reply == t.replies && step.Name != "later" {
			due = append(due, step)
		}
		if step.Name == "tool" {
			reply++
		}
	}
	if len(due) == 0 && reply > 0 && reply == t.replies {
		return []Step{{Name: "echo"}}
	}
	return due
}

// latestResults returns the results of the latest tool calls, in the order of the calls.
func (r Request) latestResults() string {
	var calls []string
	results := map[string]string{}
	for _, message := range r.Messages {
		if slices.ContainsFunc(message.Content, func(b Block) bool { return b.Type == "tool_use" }) {
			calls = nil
		}
		for _, block := range message.Content {
			switch {
			case block.Type == "tool_use":
				calls = append(calls, block.ID)
			case block.Type == "tool_result" && block.IsError:
				results[block.ToolUseID] = "ERROR: " + block.Content.allText()
			case block.Type == "tool_result":
				results[block.ToolUseID] = "RESULT: " + block.Content.allText()
			}
		}
	}
	if len(calls) == 0 {
		return "no tool was called"
	}
	lines := make([]string, len(calls))
	for i, id := range calls {
		lines[i] = reminder.ReplaceAllString(results[id], "")
	}
	return strings.Join(lines, "\n")
}
