package claude_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/drover/drover/claude"
)

// scripted stands in for Claude Code: this test binary, which obeys the lines of
// a prompt that start with @@. For the real CLI, leave Path and Env unset.
func scripted() (options claude.Options, cleanUp func()) {
	path, err := os.Executable()
	if err != nil {
		log.Fatal(err)
	}
	home, err := os.MkdirTemp("", "claude-example")
	if err != nil {
		log.Fatal(err)
	}
	return claude.Options{Path: path, Dir: home, Env: []string{"HOME=" + home}}, func() { _ = os.RemoveAll(home) }
}

func ExampleRun() {
	options, cleanUp := scripted()
	defer cleanUp()

	result, err := claude.Run(context.Background(), claude.Config{Options: options}, claude.Prompt{Text: "@@say Hello."})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Printf("%s (%d tokens out, $%.4f)\n", result.Text, result.Usage.OutputTokens, result.Usage.CostUSD)
	// Output: Hello. (10 tokens out, $0.0006)
}

func ExampleStart() {
	options, cleanUp := scripted()
	defer cleanUp()

	config := claude.Config{
		Options: options,
		Permit: func(_ context.Context, call claude.ToolCall) (claude.Decision, error) {
			var input struct{ Command string }
			err := json.Unmarshal(call.Input, &input)
			return claude.Decision{Allow: call.Name == "Bash" && input.Command == "echo hi", Reason: "Only greetings."}, err
		},
	}
	turn, err := claude.Start(context.Background(), config, claude.Prompt{Text: `
@@tool Bash {"command":"echo hi"}
@@tool Bash {"command":"echo bye"}
@@say Done.`})
	if err != nil {
		fmt.Println(err)
		return
	}
	for record := range turn.Records() {
		for _, block := range record.Content {
			fmt.Printf("%s: %s%s\n", block.Type, block.Text, block.Input)
		}
	}
	if _, err := turn.Wait(); err != nil {
		fmt.Println(err)
	}
	// Output:
	// tool_use: {"command":"echo hi"}
	// tool_result: hi
	// tool_use: {"command":"echo bye"}
	// tool_result: Only greetings.
	// text: Done.
}

func ExampleSession() {
	options, cleanUp := scripted()
	defer cleanUp()

	session := claude.NewSession(claude.Config{Options: options})
	defer session.Close()
	say := func(text string) {
		result, err := session.Run(context.Background(), claude.Prompt{Text: text})
		fmt.Println(result.Text, err)
	}
	say("Remember the walnut.")

	// Another model needs another process, which resumes the conversation.
	options.Model = "claude-haiku-4-5"
	session.SetOptions(options)
	say("@@model")
	say("@@recall walnut")
	// Output:
	// ok <nil>
	// claude-haiku-4-5 <nil>
	// yes <nil>
}

func ExampleConfig_ask() {
	options, cleanUp := scripted()
	defer cleanUp()

	config := claude.Config{
		Options: options,
		Ask: func(_ context.Context, _ claude.ToolCall, questions []claude.Question) (map[string]string, error) {
			answers := map[string]string{}
			for _, question := range questions {
				answers[question.Text] = question.Choices[1].Label
			}
			return answers, nil
		},
	}
	result, err := claude.Run(context.Background(), config, claude.Prompt{
		Text: `@@tool AskUserQuestion {"questions":[{"question":"Which?","options":[{"label":"Red"},{"label":"Blue"}]}]}`,
	})
	fmt.Println(result.Text, err)
	// Output: RESULT: The user answered: "Which?"="Blue" <nil>
}

// A session whose process is gone is adopted with none. With a supervisor, pass
// its Process, reading from the checkpoint's offset.
func ExampleAdopt() {
	options, cleanUp := scripted()
	defer cleanUp()
	ctx, config := context.Background(), claude.Config{Options: options}

	var stored []byte
	commit := func(turn *claude.Turn) { stored, _ = json.Marshal(turn.Checkpoint()) }
	turn, err := claude.Start(ctx, config, claude.Prompt{ID: "run-1", Text: "Remember the walnut."})
	if err != nil {
		fmt.Println(err)
		return
	}
	commit(turn) // before the prompt
	for range turn.Records() {
		commit(turn) // along with the record
	}
	commit(turn) // along with the outcome

	var checkpoint claude.Checkpoint
	if err := json.Unmarshal(stored, &checkpoint); err != nil {
		fmt.Println(err)
		return
	}
	session, unfinished := claude.Adopt(ctx, config, checkpoint, nil)
	defer session.Close()
	result, err := session.Run(ctx, claude.Prompt{Text: "@@recall walnut"})
	fmt.Println(unfinished != nil, result.Text, err)
	// Output: false yes <nil>
}
