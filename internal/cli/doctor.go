package cli

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/cli/doctor"
	"github.com/drover/drover/internal/sys/home"
)

func (a *app) doctor() *cobra.Command {
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine and its set-up, and say how to mend what is wrong",
		Long: `Check the configuration, the shell, the kernel, the daemon, its database and limits,
the runtimes and the clients, and then run a command. It starts a daemon if there is
none, and no agent. The exit code is 1 if a check fails; a warning leaves it 0.`,
		Example: "  drover doctor\n  drover doctor --json",
		Args:    cobra.NoArgs,
	}
	asJSON := jsonFlag(command)
	command.RunE = a.withClient(func(command *cobra.Command, client *drover.Client, _ []string) error {
		dir, err := home.Find(a.home)
		if err != nil {
			return err
		}
		const width = 2000
		var findings []doctor.Finding
		out := command.OutOrStdout()
		code := 0
		doctor.Examine(command.Context(), dir, os.Environ(), client, func(f doctor.Finding) {
			findings = append(findings, f)
			if f.Status == doctor.Failed {
				code = exitFailed
			}
			if *asJSON {
				return
			}
			fmt.Fprintf(out, "%-4s  %-8s  %s\n", f.Status, f.Check, cell(f.Detail, width))
			if f.Fix != "" {
				fmt.Fprintf(out, "%16sFix: %s\n", "", cell(f.Fix, width))
			}
		})
		if *asJSON {
			err = printJSON(out, map[string][]doctor.Finding{"findings": findings})
		}
		return cmp.Or(err, exitWith(code))
	})
	return command
}
