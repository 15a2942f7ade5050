package claude

import (
	"bytes"
	"encoding/json"
)

const (
	initializeID = "initialize"
	// hookSeconds is how long the CLI waits for a decision before it denies the
	// call. It is a week, and must stay under 2^31 ms.
	hookSeconds = 7 * 24 * 60 * 60
)

// encode makes a frame. Raw JSON in value must be valid; it is put on one line.
func encode(value any) []byte {
	var frame bytes.Buffer
	encoder := json.NewEncoder(&frame)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic("claude: internal error: " + err.Error())
	}
	return frame.Bytes()
}

func requestFrame(id string, request any) []byte {
	return encode(struct {
		Type    string `json:"type"`
		ID      string `json:"request_id"`
		Request any    `json:"request"`
	}{"control_request", id, request})
}

func initializeFrame(systemPrompt string, excludeDynamic bool) []byte {
	type matcher struct {
		Callbacks []string `json:"hookCallbackIds"`
		OnFailure string   `json:"onFailure"`
		Timeout   int      `json:"timeout"`
	}
	return requestFrame(initializeID, struct {
		Subtype        string               `json:"subtype"`
		Hooks          map[string][]matcher `json:"hooks"`
		SystemPrompt   string               `json:"appendSystemPrompt,omitempty"`
		ExcludeDynamic bool                 `json:"excludeDynamicSections,omitempty"`
		// With a snapshot, a resumed conversation would keep its first system prompt.
		Snapshot bool `json:"systemPromptSnapshot"`
	}{
		Subtype:      "initialize",
		Hooks:        map[string][]matcher{"PreToolUse": {{[]string{"host"}, "block", hookSeconds}}},
		SystemPrompt: systemPrompt, ExcludeDynamic: excludeDynamic,
	})
}

func interruptFrame(id string) []byte {
	return requestFrame(id, struct {
		Subtype      string `json:"subtype"`
		CancelQueued bool   `json:"cancel_queued"`
	}{"interrupt", true})
}

func promptFrame(turn turnState) []byte {
	type message struct {
		Role    string `json:"role"`
		Content string `json:"content"`
	}
	return encode(struct {
		Type           string  `json:"type"`
		UUID           string  `json:"uuid"`
		Message        message `json:"message"`
		Parent         *string `json:"parent_tool_use_id"`
		ClientComposed bool    `json:"client_composed,omitempty"`
	}{Type: "user", UUID: turn.UUID, Message: message{"user", turn.Prompt}, ClientComposed: !turn.Interpret})
}

// answerFrame answers a request in the form that its subtype wants.
func answerFrame(r request, d Decision) []byte {
	type hookOutput struct {
		Event    string          `json:"hookEventName"`
		Decision string          `json:"permissionDecision"`
		Reason   string          `json:"permissionDecisionReason,omitempty"`
		Input    json.RawMessage `json:"updatedInput,omitempty"`
	}
	type answer struct {
		Hook     *hookOutput     `json:"hookSpecificOutput,omitempty"`
		Behavior string          `json:"behavior,omitempty"`
		Message  string          `json:"message,omitempty"`
		Input    json.RawMessage `json:"updatedInput,omitempty"`
	}
	type response struct {
		Subtype string  `json:"subtype"`
		ID      string  `json:"request_id"`
		Answer  *answer `json:"response,omitempty"`
		Error   string  `json:"error,omitempty"`
	}
	verdict := "deny"
	if d.Allow {
		verdict = "allow"
	}
	reply := response{Subtype: "success", ID: r.ID}
	switch r.Subtype {
	case hookRequest:
		reply.Answer = &answer{Hook: &hookOutput{"PreToolUse", verdict, d.Reason, d.Input}}
	case approvalRequest:
		reply.Answer = &answer{Behavior: verdict, Message: d.Reason, Input: d.Input}
	default:
		reply.Subtype = "error"
		reply.Error = d.Reason
	}
	return encode(struct {
		Type     string   `json:"type"`
		Response response `json:"response"`
	}{"control_response", reply})
}
