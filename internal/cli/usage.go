package cli

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// usageError is a fault of the command line itself, found before the daemon is asked anything.
type usageError struct{ error }

func misuse(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

const unlimited = math.MaxInt

// takes counts a command's arguments, and calls a missing one by its name in Use.
func takes(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		name := func(i int) string { return regexp.MustCompile(`[A-Z]+`).FindAllString(command.Use, -1)[i] }
		switch {
		case len(args) < least:
			return fmt.Errorf("%s is missing", name(len(args)))
		case len(args) > most:
			return fmt.Errorf("the argument %q is one too many", args[most])
		case len(args) > 0 && args[0] == "": // as from a substitution that failed
			return fmt.Errorf("%s is empty", name(0))
		}
		return nil
	}
}

// menu sets up a command that only has subcommands: it prints its help, and refuses an unknown word.
func menu(command *cobra.Command) *cobra.Command {
	command.Args = cobra.NoArgs
	command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
	return command
}

// withList gives a command that lists something the second spelling `list`, with the same flags.
func withList(command *cobra.Command) *cobra.Command {
	list := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   command.Short,
		Long:    command.Long,
		Args:    cobra.NoArgs,
		RunE:    command.RunE,
		Example: "  drover " + command.Name() + " list --json",
	}
	list.Flags().AddFlagSet(command.Flags())
	command.AddCommand(list)
	return command
}

// addBuiltins adds help and completion. Left to cobra, they would answer an unknown word with success.
func addBuiltins(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "completion":
			menu(command)
		case "help":
			command.Args = func(_ *cobra.Command, args []string) error {
				found, rest, err := root.Find(args)
				if err == nil && found.HasSubCommands() {
					err = cobra.NoArgs(found, rest)
				}
				return err
			}
		}
	}
}

// choice is a flag that takes one of a few words.
type choice struct {
	value *string
	words []string
}

func choiceFlag(command *cobra.Command, value *string, name, usage string, words ...string) {
	command.Flags().Var(choice{value, words}, name, usage+": "+strings.Join(words, ", "))
	complete := cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(command.RegisterFlagCompletionFunc(name, complete))
}

func (c choice) Type() string   { return "string" }
func (c choice) String() string { return *c.value }

func (c choice) Set(word string) error {
	if !slices.Contains(c.words, word) {
		return errors.New("it must be one of " + strings.Join(c.words, ", "))
	}
	*c.value = word
	return nil
}

// bounded is a flag that takes a whole number in a range.
type bounded struct {
	value       *int
	least, most int
}

func (b bounded) Type() string   { return "number" }
func (b bounded) String() string { return strconv.Itoa(*b.value) }

func (b bounded) Set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < b.least || n > b.most {
		return fmt.Errorf("it must be a number from %d to %d", b.least, b.most)
	}
	*b.value = n
	return nil
}

func limitFlag(command *cobra.Command, usual int) *int {
	command.Flags().VarP(bounded{&usual, 1, math.MaxInt32}, "limit", "n", "show at most this many, the newest")
	return &usual
}

// seconds is a flag that takes a duration, whole days, or a bare number of seconds.
type seconds time.Duration

func (s *seconds) Type() string   { return "duration" }
func (s *seconds) String() string { return strings.TrimPrefix(time.Duration(*s).String(), "0s") }

func (s *seconds) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	} else if number, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			text = fmt.Sprint(days*24, "h")
		}
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return errors.New("it must be seconds, or a time such as 500ms, 5m or 2d")
	}
	*s = seconds(d)
	return nil
}
