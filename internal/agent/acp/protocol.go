package acp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/drover/drover/internal/command/output"
)

// This file has the parts of ACP that drover uses. What is marked as a draft is
// in the protocol's unstable schema, and is sent only to an agent that offers it.

const protocolVersion = 1

const (
	codeAuthRequired   = -32000
	codeNotFound       = -32002
	codeMethodNotFound = -32601
)

// message is any line of JSON-RPC, with the parameters and result that it was read or is written with.
type message[T any] struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  T               `json:"params,omitempty"`
	Result  T               `json:"result,omitempty"`
	Error   *rpcError       `json:"error,omitempty"`
}

type (
	incoming = message[json.RawMessage]
	outgoing = message[any]
)

func (m message[T]) isRequest() bool { return m.Method != "" && m.ID != nil }

func (m message[T]) answers(request int) bool {
	return m.Method == "" && string(m.ID) == string(requestID(request))
}

func requestID(n int) json.RawMessage { return fmt.Append(nil, n) }

type rpcError struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

func (e *rpcError) Error() string {
	const maxChars = 800
	text, _ := output.Cut(strings.TrimSpace(e.Message+" "+string(e.Data)), maxChars)
	if e.Code == codeAuthRequired {
		return "the agent needs authentication (" + text + "); " +
			"log in with the agent itself, or put its key in the runtime's env"
	}
	return fmt.Sprintf("%s (error %d)", text, e.Code)
}

// decodeLoosely leaves out each field or item that has the wrong type, and reads the rest. ACP's schema asks that
// of its optional fields, and leaves the shapes of some to each agent.
func decodeLoosely(data []byte, into any) error {
	err := json.Unmarshal(data, into)
	if _, isOdd := errors.AsType[*json.UnmarshalTypeError](err); isOdd {
		return nil
	}
	return err
}

// capability is true if the agent sent an object for it, whatever that holds.
type capability bool

func (c *capability) UnmarshalJSON(data []byte) error {
	*c = data[0] == '{'
	return nil
}

type implementation struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// initializeRequest offers neither files nor terminals: an agent has its own, and drover's tools.
type initializeRequest struct {
	ProtocolVersion    int            `json:"protocolVersion"`
	ClientCapabilities struct{}       `json:"clientCapabilities"`
	ClientInfo         implementation `json:"clientInfo"`
}

type initializeResult struct {
	ProtocolVersion int `json:"protocolVersion"`
	Capabilities    struct {
		Load    bool `json:"loadSession"`
		Session struct {
			Resume       capability `json:"resume"`
			SystemPrompt capability `json:"systemPrompt"` // a draft
		} `json:"sessionCapabilities"`
	} `json:"agentCapabilities"`
}

// sessionRequest opens a session: a new one, or the one that it names.
type sessionRequest struct {
	SessionID    string        `json:"sessionId,omitempty"`
	Dir          string        `json:"cwd"`
	Servers      []mcpServer   `json:"mcpServers"`
	SystemPrompt *systemPrompt `json:"systemPrompt,omitempty"`
	Meta         sessionMeta   `json:"_meta,omitzero"`
}

// sessionMeta is an extension of claude-agent-acp, which other agents ignore.
type sessionMeta struct {
	ClaudeCode struct {
		Options struct {
			DisallowedTools []string `json:"disallowedTools"`
		} `json:"options"`
	} `json:"claudeCode"`
}

// mcpServer has no variables: claude-agent-acp puts them on a command line, which every user of the machine can read.
type mcpServer struct {
	Name    string      `json:"name"`
	Command string      `json:"command"`
	Args    []string    `json:"args"`
	Env     [0]struct{} `json:"env"`
}

type systemPrompt struct {
	Mode    string  `json:"mode"`
	Content []block `json:"content"`
}

type sessionResult struct {
	SessionID string         `json:"sessionId"`
	Options   []configOption `json:"configOptions"`
	Modes     struct {
		Current   string `json:"currentModeId"`
		Available []mode `json:"availableModes"`
	} `json:"modes"`
	// Models is how the model was chosen before there were Options. Gemini CLI still has it.
	Models *struct {
		Current   string `json:"currentModelId"`
		Available []struct {
			ID string `json:"modelId"`
		} `json:"availableModels"`
	} `json:"models"`
}

type mode struct {
	ID string `json:"id"`
}

type configOption struct {
	ID       string `json:"id"`
	Category string `json:"category"`
	// Type decides the shapes of the rest. drover sets only a "select".
	Type    string   `json:"type"`
	Current string   `json:"currentValue"`
	Choices []choice `json:"options"`
}

// choice is a value, or a group of them.
type choice struct {
	Value   string   `json:"value"`
	Choices []choice `json:"options"`
}

// sessionCall is any request about an open session.
type sessionCall struct {
	SessionID string  `json:"sessionId"`
	Prompt    []block `json:"prompt,omitempty"`
	ModeID    string  `json:"modeId,omitempty"`
	ModelID   string  `json:"modelId,omitempty"`
	ConfigID  string  `json:"configId,omitempty"`
	Value     string  `json:"value,omitempty"`
}

type block struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	URI      string `json:"uri,omitempty"`
	Resource *block `json:"resource,omitempty"`
}

func textBlock(text string) block { return block{Type: "text", Text: text} }

// String stands in for what is not text. A block that could not be read gives "".
func (b block) String() string {
	switch {
	case b.Resource != nil:
		return b.Resource.String()
	case b.Type == "text" || b.Text != "" || b.Type == "":
		return b.Text
	}
	return "[" + cmp.Or(b.URI, b.Type) + "]"
}

type promptResult struct {
	StopReason string `json:"stopReason"`
	Usage      struct {
		Input      int64 `json:"inputTokens"`
		Output     int64 `json:"outputTokens"`
		Thought    int64 `json:"thoughtTokens"`
		CacheRead  int64 `json:"cachedReadTokens"`
		CacheWrite int64 `json:"cachedWriteTokens"`
	} `json:"usage"` // a draft
	// Meta is where Gemini CLI reports its usage.
	Meta struct {
		Quota struct {
			Tokens struct {
				Input  int64 `json:"input_tokens"`
				Output int64 `json:"output_tokens"`
			} `json:"token_count"`
		} `json:"quota"`
	} `json:"_meta"`
}

// notification is the parameters of session/update, with the update seen as a T.
type notification[T any] struct {
	SessionID string `json:"sessionId"`
	Update    T      `json:"update"`
}

type updateKind struct {
	Kind string `json:"sessionUpdate"`
}

// modeUpdate is a current_mode_update or a config_option_update.
type modeUpdate struct {
	Kind    string         `json:"sessionUpdate"`
	Mode    string         `json:"currentModeId"`
	Options []configOption `json:"configOptions"`
}

type messageChunk struct {
	MessageID string `json:"messageId"`
	Content   block  `json:"content"`
}

type usageUpdate struct {
	// Cost is the session's so far.
	Cost struct {
		Amount   float64 `json:"amount"`
		Currency string  `json:"currency"`
	} `json:"cost"`
}

// callUpdate has only what is new about a tool call.
type callUpdate struct {
	ID      string          `json:"toolCallId"`
	Name    string          `json:"name"` // a draft
	Title   string          `json:"title"`
	Kind    string          `json:"kind"`
	Status  string          `json:"status"`
	Input   json.RawMessage `json:"rawInput"`
	Output  json.RawMessage `json:"rawOutput"`
	Content []struct {
		Type    string `json:"type"`
		Content block  `json:"content"`
		Path    string `json:"path"`
	} `json:"content"`
}

type permissionRequest struct {
	Call    callUpdate `json:"toolCall"`
	Options []struct {
		ID   string `json:"optionId"`
		Kind string `json:"kind"`
	} `json:"options"`
}

type permissionResult struct {
	Outcome struct {
		Outcome  string `json:"outcome"`
		OptionID string `json:"optionId,omitempty"`
	} `json:"outcome"`
}

// choose selects the option of a kind. If there is none, it cancels the request.
func (r permissionRequest) choose(kind string) (result permissionResult, found bool) {
	for _, option := range r.Options {
		if option.Kind == kind {
			result.Outcome.Outcome, result.Outcome.OptionID = "selected", option.ID
			return result, true
		}
	}
	return cancelled(), false
}

func cancelled() (result permissionResult) {
	result.Outcome.Outcome = "cancelled"
	return result
}
