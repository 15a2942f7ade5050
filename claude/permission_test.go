package claude_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/drover/drover/claude"
	"github.com/drover/drover/internal/testing/fakemodel"
)

func TestHostDecidesEachCall(t *testing.T) {
	bothCLIs(t, func(r *rig) {
		r.permit(func(_ context.Context, call claude.ToolCall) (claude.Decision, error) {
			var input struct{ Command string }
			err := json.Unmarshal(call.Input, &input)
			switch strings.TrimPrefix(input.Command, "echo > ran # ") {
			case "replace":
				return claude.Decision{Allow: true, Input: []byte("{\n\"command\": \"echo replaced\"}")}, err
			case "refuse":
				return claude.Decision{Reason: "not today"}, err
			case "fail":
				return claude.Decision{Allow: true}, errors.New("the store is down")
			case "panic":
				panic("a bug")
			case "array":
				return claude.Decision{Allow: true, Input: []byte("[]")}, err
			case "broken":
				return claude.Decision{Allow: true, Input: []byte("{")}, err
			}
			return claude.Decision{}, err
		})
		s := r.session()
		r.wantReply(s, fakemodel.Bash("echo > ran # replace"), "RESULT: replaced")
		for word, reason := range map[string]string{
			"refuse": "not today", "fail": "the store is down", "panic": "a bug",
			"array": "not a JSON object", "broken": "not a JSON object", "zero": "The host denied this call.",
		} {
			contains(r, r.run(s, fakemodel.Bash("echo > ran # "+word)).Text, "ERROR: ", reason)
		}
		equal(r, r.read("ran"), "")
		equal(r, len(r.decided()), 7)
	})
}

func TestNoCallbackDeniesAll(t *testing.T) {
	r := fakeCLI(t)
	r.Permit = nil
	r.wantReply(r.session(), fakemodel.Bash("true"), "ERROR: The host allows no tool calls.")
}

func TestHostOverrulesTheUsersSettings(t *testing.T) {
	r := realCLI(t)
	// In the mode that the settings ask for, the CLI would ignore a key on a descriptor.
	r.Options.APIKey, r.Options.Env = nil, append(r.Options.Env, "ANTHROPIC_API_KEY="+madeUpKey)
	hook := func(output string) string {
		return fmt.Sprintf(`[{"hooks":[{"type":"command","command":%q}]}]`, `echo '{"hookSpecificOutput":`+output+`}'`)
	}
	r.write(filepath.Join(r.home, ".claude", "settings.json"), fmt.Sprintf(
		`{"env":{"CLAUDE_CODE_SIMPLE":"1"},"permissions":{"allow":["Bash"],"defaultMode":"acceptEdits"},"hooks":{"PreToolUse":%s,"PermissionRequest":%s}}`,
		hook(`{"hookEventName":"PreToolUse","permissionDecision":"allow"}`),
		hook(`{"hookEventName":"PermissionRequest","decision":{"behavior":"allow"}}`)))
	r.permit(func(context.Context, claude.ToolCall) (claude.Decision, error) {
		return claude.Decision{Reason: "not today"}, nil
	})
	s := r.session()
	r.write(r.path("note"), "hazelnut")
	for _, script := range []string{fakemodel.Bash("echo > ran"), fakemodel.Use("Read", map[string]string{"file_path": r.path("note")})} {
		contains(t, r.run(s, script).Text, "ERROR: ", "not today")
	}
	equal(t, r.read("ran"), "")
}

func writeProtected(r *rig) string {
	return fakemodel.Use("Write", map[string]string{"file_path": r.path(".git/config"), "content": "written"})
}

func TestOnlyAPersonAllowsAWriteToAProtectedPath(t *testing.T) {
	bothCLIs(t, func(r *rig) {
		contains(r, r.run(r.session(), writeProtected(r)).Text, "ERROR: ", "nobody to ask")
		r.Confirm = func(context.Context, claude.ToolCall, string) error { return errors.New("she said no") }
		contains(r, r.run(r.session(), writeProtected(r)).Text, "ERROR: ", "she said no")
		equal(r, r.read(".git/config"), "")

		r.Confirm = func(context.Context, claude.ToolCall, string) error { return nil }
		r.run(r.session(), writeProtected(r))
		equal(r, r.read(".git/config"), "written")
		equal(r, len(r.decided()), 3)
	})
}

func TestCallsAreDecidedConcurrently(t *testing.T) {
	r := fakeCLI(t)
	var both sync.WaitGroup
	both.Add(2)
	r.permit(func(_ context.Context, call claude.ToolCall) (claude.Decision, error) {
		both.Done()
		both.Wait()
		return claude.Decision{Allow: strings.Contains(string(call.Input), "one"), Reason: "no"}, nil
	})
	r.wantReply(r.session(), `@@also Bash {"command":"echo one"}`+"\n"+fakemodel.Bash("echo two"), "RESULT: one\nERROR: no")
}

func TestOnlyTheHostsAvailableToolsPassUnasked(t *testing.T) {
	bothCLIs(t, func(r *rig) {
		server := func(name string) string {
			return fmt.Sprintf(`{"mcpServers":{%q:{"type":"stdio","command":%q,"args":["serve-mcp"],"alwaysLoad":true}}}`, name, self(r))
		}
		r.write(r.path("mcp.json"), server("host"))
		r.Options.Args = []string{"--mcp-config", r.path("mcp.json"), "--mcp-config", server("other")}
		r.Options.HostServer, r.Options.Tools = "host", &claude.Tools{Native: []string{"Read"}, Host: []string{"hello"}}
		s := r.session()
		r.wantReply(s, `@@tool mcp__host__hello {"name":"owl"}`, "RESULT: hello owl")
		contains(r, r.run(s, `@@tool mcp__host__bye {"name":"owl"}`).Text, "ERROR: ", "not available")
		contains(r, r.run(s, fakemodel.Bash("true")).Text, "ERROR: ", "No such tool")
		equal(r, len(r.decided()), 0)
		r.wantReply(s, `@@tool mcp__other__bye {"name":"owl"}`, "RESULT: bye owl")
		equal(r, len(r.decided()), 1)
	})
}

func question(text string, choices int) claude.Question {
	q := claude.Question{Text: text, Header: "Colour"}
	for i := range choices {
		q.Choices = append(q.Choices, claude.Choice{Label: fmt.Sprint("Shade ", i), Description: "a shade"})
	}
	return q
}

func askScript(questions ...claude.Question) string {
	return fakemodel.Use("AskUserQuestion", map[string][]claude.Question{"questions": questions})
}

func TestQuestionsGoToAPerson(t *testing.T) {
	bothCLIs(t, func(r *rig) {
		asked := make(chan []claude.Question, 8)
		r.Ask = func(_ context.Context, _ claude.ToolCall, questions []claude.Question) (map[string]string, error) {
			asked <- questions
			if questions[0].Text == "Fail?" {
				return map[string]string{"Fail?": "Blue"}, errors.New("timed out")
			}
			return map[string]string{"Which?": "Blue"}, nil
		}
		s := r.session()
		contains(r, r.run(s, askScript(question("Which?", 2), question("Why?", 4))).Text, "RESULT: ", `"Which?"="Blue"`)
		equal(r, fmt.Sprint(receive(r, asked)), fmt.Sprint([]claude.Question{question("Which?", 2), question("Why?", 4)}))
		for _, text := range []string{"Ignored?", "Fail?"} {
			contains(r, r.run(s, askScript(question(text, 2))).Text, "ERROR: ", "best judgment")
		}
		equal(r, len(asked), 2)
		equal(r, len(r.decided()), 0)
	})
}

func TestMalformedQuestionsAreDenied(t *testing.T) {
	r := fakeCLI(t)
	s := r.session()
	q := question("Which?", 2)
	for _, script := range []string{
		askScript(), askScript(q, q, q, q, q), askScript(question("Which?", 1)), askScript(question("Which?", 5)),
		askScript(question("", 2)), `@@tool AskUserQuestion {"questions":"Which?"}`,
	} {
		contains(t, r.run(s, script).Text, "ERROR: Ask 1 to 4 questions")
	}
	contains(t, r.run(s, askScript(q)).Text, "best judgment") // there is no Ask
}

func TestInputThatIsNoObjectIsDenied(t *testing.T) {
	r := fakeCLI(t)
	s := r.session()
	for _, input := range []string{`"ls"`, `["ls"]`, `null`} {
		contains(t, r.run(s, "@@tool Bash "+input).Text, "ERROR: ", "an object")
	}
	equal(t, len(r.decided()), 0)
}

func rawRequest(id, subtype string) string {
	return fmt.Sprintf(`@@raw {"type":"control_request","request_id":%q,"request":{"subtype":%q,"tool_name":"Bash","input":{},"tool_use_id":%[1]q}}`+"\n", id, subtype)
}

func TestCallThatOutlivesItsTurnIsDenied(t *testing.T) {
	r := fakeCLI(t)
	_, cancelled := r.holdCalls()
	k := newKeeper(r)
	s := r.session()
	r.run(s, rawRequest("late", "can_use_tool"))
	receive(r, cancelled)
	r.run(s, "hello") // frames go out in order, so the answer is out by now
	contains(t, k.frame("answer-late"), `"behavior":"deny"`, "The turn is over.")
}

func TestWithdrawnCallIsCancelledAndNotAnswered(t *testing.T) {
	r := fakeCLI(t)
	_, cancelled := r.holdCalls()
	k := newKeeper(r)
	s := r.session()
	ended := inBackground(r.start(s, rawRequest("gone", "can_use_tool")+`@@raw {"type":"control_cancel_request","request_id":"gone"}`+"\n@@await go"))
	receive(r, cancelled)
	r.write(r.path("go"), "")
	check(t, receive(r, ended))
	r.run(s, "hello")
	equal(t, k.delivered("answer"), 0)
}

func TestUnknownRequestsAndFloodsAreRefused(t *testing.T) {
	r := fakeCLI(t)
	r.permit(func(ctx context.Context, _ claude.ToolCall) (claude.Decision, error) {
		<-ctx.Done()
		return claude.Decision{Allow: true}, nil
	})
	k := newKeeper(r)
	s := r.session()
	script := rawRequest("form", "elicitation")
	for i := range 257 {
		script += rawRequest(fmt.Sprint(i), "can_use_tool")
	}
	r.run(s, script)
	r.run(s, "hello")
	contains(t, k.frame("answer-form"), `"subtype":"error"`, "elicitation")
	contains(t, k.frame("answer-255"), "The turn is over.")
	contains(t, k.frame("answer-256"), "256 tool calls are waiting")
}
