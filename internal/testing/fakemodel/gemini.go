package fakemodel

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

type geminiContent struct {
	Role  string       `json:"role"`
	Parts []geminiPart `json:"parts"`
}

type geminiPart struct {
	Text     string          `json:"text,omitempty"`
	Call     *geminiFunction `json:"functionCall,omitempty"`
	Response *geminiFunction `json:"functionResponse,omitempty"`
}

type geminiFunction struct {
	ID       string          `json:"id"`
	Name     string          `json:"name"`
	Args     json.RawMessage `json:"args,omitempty"`
	Response json.RawMessage `json:"response,omitempty"`
}

// message returns the content in the form of the Messages API.
func (c geminiContent) message() Message {
	message := Message{Role: "user"}
	if c.Role == "model" {
		message.Role = "assistant"
	}
	for _, part := range c.Parts {
		block := *text(part.Text)
		if call := part.Call; call != nil {
			block = Block{Type: "tool_use", ID: call.ID, Name: call.Name, Input: call.Args}
		} else if result := part.Response; result != nil {
			block = Block{Type: "tool_result", ToolUseID: result.ID, Content: Text(string(result.Response))}
		}
		message.Content = append(message.Content, block)
	}
	return message
}

// serveGemini is the streaming call of Google's API, for the real Gemini CLI. It follows only the directives
// that say something or call a tool.
func (s *Server) serveGemini(w http.ResponseWriter, r *http.Request) {
	var body struct{ Contents []geminiContent }
	model, streams := strings.CutSuffix(r.PathValue("call"), ":streamGenerateContent")
	if !streams || json.NewDecoder(r.Body).Decode(&body) != nil {
		http.NotFound(w, r)
		return
	}
	request := Request{Model: model, Stream: true}
	for _, content := range body.Contents {
		request.Messages = append(request.Messages, content.message())
	}
	s.mu.Lock()
	s.requests = append(s.requests, request)
	s.mu.Unlock()

	reply, err := Plan(request)
	if err != nil {
		fail(w, http.StatusBadRequest, err.Error())
		return
	}
	answer := geminiContent{Role: "model"}
	for _, step := range reply.Steps {
		switch block := step.Block; {
		case block == nil:
		case block.Type == "tool_use":
			call := &geminiFunction{ID: block.ID, Name: block.Name, Args: block.Input}
			answer.Parts = append(answer.Parts, geminiPart{Call: call})
		default:
			answer.Parts = append(answer.Parts, geminiPart{Text: block.Text})
		}
	}
	candidate := object{"content": answer, "finishReason": "STOP"}
	data, _ := json.Marshal(object{"candidates": []object{candidate}}) // these types always encode
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "data: %s\n\n", data)
}
