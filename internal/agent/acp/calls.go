package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/sys/crashpoint"
)

const (
	maxOpenCalls = 1024
	// rememberedCalls is how many of those that are over may still get updates, which are ignored.
	rememberedCalls = 32
	// maxResultChars is more than a transcript keeps.
	maxResultChars = 64 << 10
)

// call is a tool call that is not over.
type call struct {
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
	Kind string `json:"kind,omitempty"`
	// Title is its first, which OpenCode makes the tool's name.
	Title  string          `json:"title,omitempty"`
	Input  json.RawMessage `json:"input,omitempty"`
	Result string          `json:"result,omitempty"`
	// Reported says that the transcript has it.
	Reported bool `json:"reported,omitempty"`
	Allowed  bool `json:"allowed,omitempty"`
	// Refused says that the transcript has the reason for its result.
	Refused bool `json:"refused,omitempty"`
}

func (c *call) label() string { return fmt.Sprintf("%.200s", cmp.Or(c.Name, c.Title, c.Kind, "tool")) }

// merge returns the open call that an update is about, with the update in it.
func (t *turn) merge(update callUpdate) (*call, error) {
	i := slices.IndexFunc(t.Calls, func(c *call) bool { return c.ID == update.ID })
	if i < 0 {
		if i = len(t.Calls); i == maxOpenCalls {
			return nil, fmt.Errorf("the agent has left %d tool calls unfinished", i)
		}
		t.endMessage()
		t.Calls = append(t.Calls, &call{ID: update.ID})
	}
	c := t.Calls[i]
	c.Name, c.Title = cmp.Or(update.Name, c.Name), cmp.Or(c.Title, update.Title)
	// OpenCode asks about one call several times, and not always with the call's own kind.
	if update.Kind != "other" {
		c.Kind = cmp.Or(update.Kind, c.Kind)
	}
	if given(update.Input) && (c.Input == nil || string(update.Input) != "{}") {
		c.Input = update.Input
	}
	if update.Content != nil || given(update.Output) {
		c.Result = fmt.Sprintf("%.*s", maxResultChars, resultOf(update))
	}
	return c, nil
}

func given(value json.RawMessage) bool { return value != nil && string(value) != "null" }

func resultOf(update callUpdate) string {
	var parts []string
	for _, part := range update.Content {
		switch part.Type {
		case "content":
			if text := part.Content.String(); text != "" {
				parts = append(parts, text)
			}
		case "diff":
			parts = append(parts, "[a change of "+part.Path+"]")
		}
	}
	if parts != nil || !given(update.Output) {
		return strings.Join(parts, "\n")
	}
	var text string
	if json.Unmarshal(update.Output, &text) != nil {
		return string(update.Output)
	}
	return text
}

// beginCall takes an id that was used before for a new call's, as some models number theirs anew in each reply.
func (t *turn) beginCall(update callUpdate) error {
	t.Ended = slices.DeleteFunc(t.Ended, func(id string) bool { return id == update.ID })
	return t.updateCall(update)
}

func (t *turn) updateCall(update callUpdate) error {
	if update.ID == "" {
		return errors.New("cannot read the agent's update: its tool call has no id")
	}
	if slices.Contains(t.Ended, update.ID) {
		return nil
	}
	c, err := t.merge(update)
	switch {
	case err != nil:
		return err
	case update.Status == "in_progress": // while it is pending, its input may be incomplete
		t.report(c)
	case update.Status == "failed":
		t.endCall(c, true)
	case update.Status == "completed":
		// Only now is it sure that no request will come. The call stays open, so the next daemon would find the same.
		if setting := c.deniedBy(t.conversation.host); setting != "" && !c.Allowed {
			return fmt.Errorf("the agent was stopped: it ran %q without permission, though %s in drover's config.json5 turns that off; "+
				"set the agent itself to ask first", c.label(), setting)
		}
		t.endCall(c, false)
	}
	return nil
}

func (t *turn) report(c *call) {
	if !c.Reported {
		t.endMessage()
		c.Reported = true
		t.step.Messages = append(t.step.Messages, drover.Message{Role: drover.RoleAssistant, ToolUseID: c.ID, ToolName: c.label(), Input: c.Input})
	}
}

func (t *turn) endCall(c *call, failed bool) {
	t.report(c)
	if t.endMessage(); !c.Refused || !failed {
		t.step.Messages = append(t.step.Messages, drover.Message{Role: drover.RoleTool, ToolUseID: c.ID, Text: c.Result, IsError: failed})
	}
	t.Calls = slices.DeleteFunc(t.Calls, func(other *call) bool { return other == c })
	t.Ended = append(t.Ended[max(0, len(t.Ended)-rememberedCalls+1):], c.ID)
}

// decide answers a permission request. Until it has, the line stays ahead of the offset, for the next daemon to decide.
func (t *turn) decide(asking line) error {
	link := t.conversation.link
	var request permissionRequest
	if err := decodeLoosely(asking.Params, &request); err != nil {
		return fmt.Errorf("cannot read the agent's permission request: %w", err)
	}
	t.Ended = slices.DeleteFunc(t.Ended, func(id string) bool { return id == request.Call.ID })
	c, err := t.merge(request.Call)
	if err != nil {
		return err
	}
	t.report(c)
	t.flush()
	crashpoint.Reach(crashpoint.PermissionAsked)

	answer, offered := request.choose("allow_once")
	refusal := errors.New("the agent offered no way to allow it just once")
	if offered {
		refusal = t.permit(c, request.Call.Title)
	}
	if t.ctx.Err() != nil {
		grace, cancel := context.WithTimeout(context.Background(), cancelTimeout)
		defer cancel()
		link.decline(grace, asking)
		return nil
	}
	if c.Allowed = refusal == nil; !c.Allowed {
		answer, _ = request.choose("reject_once")
		// ACP has no way to give the agent the reason, and OpenCode then ends its turn without a word.
		c.Refused = true
		t.warn("a tool call was refused: " + refusal.Error())
		t.endMessage()
		t.step.Messages = append(t.step.Messages, drover.Message{Role: drover.RoleTool, ToolUseID: c.ID, Text: refusal.Error(), IsError: true})
	}
	link.reply(t.ctx, asking, outgoing{Result: answer})
	crashpoint.Reach(crashpoint.PermissionAnswered)
	t.step.Store = true
	return nil
}
