package drover_test

import (
	"context"
	"fmt"

	"github.com/drover/drover"
)

// Send gives a hosted agent a message, and Follow yields its work, even across a
// restart of the daemon. The model here is a scripted one, which obeys lines with @@.
func ExampleClient_FollowRun() {
	ctx := context.Background()
	client, err := drover.Dial(drover.Options{})
	if err != nil {
		panic(err)
	}
	defer client.Close()

	run, err := client.SendPrompt(ctx, drover.Prompt{
		SessionKey: "sums",
		Text:       "What is 6 times 7?\n" + `@@tool Bash {"command":"expr 6 '*' 7"}` + "\n@@say It is 42.",
	})
	if err != nil {
		panic(err)
	}
	if err := client.Stop(ctx); err != nil { // the next call starts another daemon
		panic(err)
	}
	for update, err := range client.FollowRun(ctx, run.ID) {
		switch {
		case err != nil:
			panic(err)
		case update.Run != nil:
			fmt.Printf("\n%s, %d tokens out\n", update.Run.Status, update.Run.Usage.OutputTokens)
		case update.Message == nil:
			fmt.Print(update.Delta)
		case update.Message.ToolName != "":
			fmt.Println("calls", update.Message.ToolName)
		case update.Message.Role == drover.RoleTool:
			fmt.Println("gets", update.Message.Text)
		}
	}
	// Output:
	// calls Bash
	// gets 42
	// It is 42.
	// ok, 20 tokens out
}
