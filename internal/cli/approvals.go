package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/wire"
)

func (a *app) approvals() *cobra.Command {
	command := &cobra.Command{Use: "approvals", Short: "List what agents are asking a person", Args: cobra.NoArgs}
	asJSON := jsonFlag(command)
	command.RunE = a.withClient(func(command *cobra.Command, client *drover.Client, _ []string) error {
		waiting, err := client.Approvals(command.Context())
		out := command.OutOrStdout()
		if err != nil {
			return err
		} else if *asJSON {
			return printJSON(out, wire.Approvals[drover.Approval]{Approvals: waiting})
		}
		const width = 400
		for _, approval := range waiting {
			fmt.Fprintf(out, "%s  %s  %s  until %s\n", approval.ID, approval.Kind, cell(approval.SessionKey, 80), approval.ExpiresAt.Time().Format("15:04"))
			for _, question := range approval.Questions {
				fmt.Fprintln(out, "   ", cell(question.Text, width))
				for _, choice := range question.Choices {
					fmt.Fprintln(out, "      -", cell(choice.Label+": "+choice.Description, width))
				}
			}
		}
		return nil
	})
	command.AddCommand(&cobra.Command{
		Use: "answer ID ANSWER...", Short: "Answer an agent's questions, in their order", Args: cobra.MinimumNArgs(2),
		RunE: a.withClient(answer),
	}, &cobra.Command{
		Use: "deny ID", Short: "Refuse; an agent that asked a question then uses its own judgment", Args: cobra.ExactArgs(1),
		RunE: a.withClient(func(command *cobra.Command, client *drover.Client, args []string) error {
			return client.Resolve(command.Context(), args[0], drover.Deny, nil)
		}),
	})
	return command
}

func answer(command *cobra.Command, client *drover.Client, args []string) error {
	id, texts := args[0], args[1:]
	waiting, err := client.Approvals(command.Context())
	if err != nil {
		return err
	}
	i := slices.IndexFunc(waiting, func(approval drover.Approval) bool { return approval.ID == id })
	if i < 0 {
		return fmt.Errorf("nothing waits under the id %q", id)
	} else if len(texts) != len(waiting[i].Questions) {
		return fmt.Errorf("%s has %d questions, and there are %d answers; quote an answer that has spaces", id, len(waiting[i].Questions), len(texts))
	}
	answers := map[string]string{}
	for n, question := range waiting[i].Questions {
		answers[question.Text] = texts[n]
	}
	return client.Resolve(command.Context(), id, drover.AllowOnce, answers)
}
