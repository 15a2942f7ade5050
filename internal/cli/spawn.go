package cli

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover/drover"
)

func (a *app) spawn() *cobra.Command {
	command := &cobra.Command{
		Use:   "spawn [flags] TASK",
		Short: "Hand a task to a new sub-agent",
		Long: `Hand a task to a new sub-agent, and print the id of its run. With -, the task is read
from standard input. Its answer becomes a notice in the inbox of --session, or
of this folder's session.

With --wait it prints the answer instead, and exits with 124 if it had to abort
the sub-agent. If this command is interrupted, the sub-agent goes on.`,
		Example: `  drover spawn --label docs 'Check the README against the code.'
  drover spawn --wait 10m 'Which tests are slowest?'`,
		Args: takes(1, unlimited),
	}
	var (
		assignment    drover.Assignment
		wait, timeout seconds
	)
	flags := command.Flags()
	flags.StringVar(&assignment.Label, "label", "", "a short `name` for it")
	flags.StringVar(&assignment.Model, "model", "", "its `model` (default: as configured)")
	flags.StringVar(&assignment.Runtime, "runtime", "", "its `runtime` (default: as configured)")
	flags.StringVarP(&assignment.Dir, "workdir", "w", "", "the `folder` that it works in")
	cobra.CheckErr(command.MarkFlagDirname("workdir"))
	flags.StringVar(&assignment.Node, "node", "",
		"run it on another machine: a `name`, labels such as os=linux, or '*'")
	flags.BoolVar(&assignment.DeleteAfter, "delete", false, "delete its session when it has ended")
	flags.Var(&wait, "wait", "wait this long for its answer, and then abort it")
	flags.Var(&timeout, "timeout", "stop the run after this long; 0 is never (default: as configured)")
	asJSON := jsonFlag(command)
	command.RunE = a.withClient(func(command *cobra.Command, client *drover.Client, args []string) (err error) {
		assignment.Wait = time.Duration(wait)
		if flags.Changed("timeout") {
			assignment.Timeout = cmp.Or(time.Duration(timeout), drover.NoTimeout)
		}
		if assignment.Task, err = message(command, args); err != nil {
			return err
		}
		child, err := client.Spawn(command.Context(), assignment)
		if err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(command.OutOrStdout(), child)
		} else {
			err = printChild(command, client, *child)
		}
		if child.Status == drover.RunUnfinished {
			err := errors.New("the sub-agent had not finished when --wait ended, and was aborted")
			return exitError{exitTimedOut, err}
		} else if child.Error != "" {
			return errors.New(printable(child.Error))
		}
		return err
	})
	return command
}

func printChild(command *cobra.Command, client *drover.Client, child drover.Subagent) (err error) {
	if child.Warning != "" {
		warn(command, "%s", printable(child.Warning))
	}
	if child.Partial {
		warn(command, "this is partial text, not a final answer")
	}
	text := child.Reply
	if child.Status == drover.RunAccepted {
		text = child.RunID
	} else if child.Truncated { // the reply was cut for a model's context, but a person gets all of it
		run, err := client.WaitRun(command.Context(), child.RunID, 0)
		if err != nil {
			return err
		}
		text = run.Reply
	}
	if text != "" {
		_, err = fmt.Fprintln(command.OutOrStdout(), printable(text))
	}
	return err
}
