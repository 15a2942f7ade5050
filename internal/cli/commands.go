package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/drover/drover"
)

func (a *app) ps() *cobra.Command {
	command := &cobra.Command{
		Use: "ps", Short: "List commands, newest first", Args: cobra.NoArgs,
		Example: "  drover ps --running",
	}
	running := command.Flags().Bool("running", false, "leave out those that have finished")
	command.Flags().BoolP("all", "a", true, "include those that have finished")
	cobra.CheckErr(command.Flags().MarkHidden("all")) // it is the default, and accepted because docker ps has it
	asJSON := jsonFlag(command)
	command.RunE = a.withClient(func(command *cobra.Command, client *drover.Client, _ []string) error {
		list, err := client.List(command.Context(), math.MaxInt32)
		if err != nil {
			return err
		}
		list.Jobs = slices.DeleteFunc(list.Jobs, func(j drover.Job) bool {
			return *running && !isLive(j)
		})
		if *asJSON {
			return printJSON(command.OutOrStdout(), list)
		}
		table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "ID\tSTATUS\tTIME\tPID\tFOLDER\tCOMMAND")
		for _, j := range list.Jobs {
			runtime := (time.Duration(j.RuntimeMs) * time.Millisecond).Round(time.Second)
			if j.Node != "" {
				j.Dir = j.Node + ":" + j.Dir
			}
			fmt.Fprintf(table, "%s\t%s\t%v\t%d\t%s\t%s\n",
				j.ID, statusOf(j), runtime, j.PID, cell(j.Dir, 40), cell(j.Command, 60))
		}
		return table.Flush()
	})
	return command
}

func statusOf(j drover.Job) string {
	switch {
	case j.BlockedOnInput != nil && *j.BlockedOnInput:
		return "running (wants input)"
	case j.EndedAt == 0, j.Status == drover.Killed:
		return string(j.Status)
	case j.ExitCode != nil && !j.TimedOut:
		return fmt.Sprintf("%s (%d)", j.Status, *j.ExitCode)
	case j.ExitReason == "signal":
		return fmt.Sprintf("%s (%s)", j.Status, j.ExitSignal)
	}
	return fmt.Sprintf("%s (%s)", j.Status, j.ExitReason)
}

// cell makes an agent's text fit one cell of a table, and harmless to a terminal.
func cell(text string, width int) string {
	var shown []rune
	for _, r := range strings.Join(strings.Fields(text), " ") {
		if unicode.IsGraphic(r) {
			shown = append(shown, r)
		} else {
			shown = append(shown, []rune(strings.Trim(strconv.QuoteRune(r), "'"))...)
		}
	}
	if len(shown) > width {
		return string(shown[:width-1]) + "…"
	}
	return string(shown)
}

func (a *app) logs() *cobra.Command {
	command := &cobra.Command{
		Use: "logs ID", Short: "Print a command's raw output", Args: takes(1, 1),
		Example:           "  drover logs -f g2mnp7j5te",
		ValidArgsFunction: oneOf(a.commandIDs(anyJob)),
	}
	follow := command.Flags().BoolP("follow", "f", false, "go on until the command ends")
	command.RunE = a.withClient(func(command *cobra.Command, client *drover.Client, args []string) error {
		for chunk, err := range client.Output(command.Context(), args[0], 0, *follow) {
			if err == nil {
				_, err = command.OutOrStdout().Write(chunk.Data)
			}
			if err != nil {
				return err
			}
			if chunk.Missing > 0 {
				warn(command, "%d bytes were not kept here", chunk.Missing)
			}
		}
		return nil
	})
	return command
}

func (a *app) wait() *cobra.Command {
	command := &cobra.Command{
		Use:   "wait [flags] ID...",
		Short: "Wait for commands to end, or for a pattern, a port or silence",
		Long: `Wait for each of the commands to end, and exit with the first code that is not 0.
With an --until flag, wait for that instead: the exit code is 0 if it came, and
not 0 if a command ended first. It is 124 after --timeout. No output is used up.
The same --until again waits for a newer match.`,
		Example:           `  drover wait "$(drover exec -d npm run dev)" --until-port 3000`,
		Args:              takes(1, unlimited),
		ValidArgsFunction: anyOf(a.commandIDs(anyJob)),
	}
	var (
		until          drover.Until
		quiet, timeout seconds
	)
	flags := command.Flags()
	flags.StringVar(&until.Pattern, "until", "", "wait for output that matches this `regexp`")
	flags.Var(bounded{&until.Port, 1, math.MaxUint16}, "until-port", "wait until it listens on this TCP `port`")
	flags.Var(&quiet, "until-quiet", "wait for this much silence")
	flags.Var(&timeout, "timeout", "give up after this long (default: never)")
	asJSON := jsonFlag(command)
	command.RunE = a.withClient(func(command *cobra.Command, client *drover.Client, ids []string) error {
		if _, err := regexp.Compile(until.Pattern); err != nil {
			return misuse("--until: %w", err)
		}
		until.Quiet, until.Timeout = time.Duration(quiet), time.Duration(timeout)
		result, err := client.Observe(command.Context(), until, ids...)
		if err != nil {
			return err
		}
		code := 0
		for _, each := range result.Results {
			code = cmp.Or(code, waitCode(each, until))
			if !*asJSON {
				fmt.Fprintf(command.OutOrStdout(), "%s %s\n", each.ID, statusOf(each.Job))
			}
			if each.Waited == drover.WaitedTimeout {
				warn(command, "the wait for %s timed out", each.ID)
			} else if each.Waited == drover.WaitedExit && (until.Pattern != "" || until.Port != 0) {
				warn(command, "%[1]s ended first; `drover logs %[1]s` has its output", each.ID)
			}
		}
		if *asJSON {
			err = printJSON(command.OutOrStdout(), result)
		}
		return cmp.Or(err, exitWith(code))
	})
	return command
}

func waitCode(result drover.Result, until drover.Until) int {
	wantedMore := until.Pattern != "" || until.Port != 0
	switch {
	case result.Waited == drover.WaitedTimeout:
		return exitTimedOut
	case result.Waited != drover.WaitedExit:
		return 0
	case wantedMore:
		return cmp.Or(exitCode(result.Job), exitFailed)
	}
	return exitCode(result.Job)
}

func (a *app) screen() *cobra.Command {
	command := &cobra.Command{
		Use: "screen ID", Short: "Print what a command's terminal shows", Args: takes(1, 1),
		Example:           "  drover screen g2mnp7j5te",
		ValidArgsFunction: oneOf(a.commandIDs(hasTerminal)),
	}
	asJSON := jsonFlag(command)
	command.RunE = a.withClient(func(command *cobra.Command, client *drover.Client, args []string) error {
		result, err := client.Screen(command.Context(), args[0])
		if err != nil {
			return err
		} else if *asJSON {
			return printJSON(command.OutOrStdout(), result)
		}
		_, err = fmt.Fprintln(command.OutOrStdout(), strings.TrimRight(strings.Join(result.Screen, "\n"), "\n"))
		return err
	})
	return command
}

func (a *app) kill() *cobra.Command {
	command := &cobra.Command{
		Use: "kill ID...", Short: "End commands and all their descendants", Args: takes(1, unlimited),
		Example:           "  drover kill g2mnp7j5te",
		ValidArgsFunction: anyOf(a.commandIDs(isLive)),
	}
	asJSON := jsonFlag(command)
	command.RunE = a.withClient(func(command *cobra.Command, client *drover.Client, ids []string) error {
		results := make([]*drover.Result, len(ids))
		errs := make([]error, len(ids))
		var kills sync.WaitGroup // the kills run together, because each may take the whole grace period
		for i, id := range ids {
			kills.Go(func() { results[i], errs[i] = client.Kill(command.Context(), id) })
		}
		kills.Wait()
		ended := drover.List{Jobs: []drover.Job{}}
		for _, result := range results {
			if result == nil {
				continue
			}
			ended.Jobs = append(ended.Jobs, result.Job)
			if !*asJSON {
				fmt.Fprintf(command.OutOrStdout(), "%s %s\n", result.ID, statusOf(result.Job))
			}
		}
		if *asJSON {
			errs = append(errs, printJSON(command.OutOrStdout(), ended))
		}
		return errors.Join(errs...)
	})
	return command
}
