package cli

import (
	"bufio"
	"fmt"
	"math"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/drover/drover/internal/cli/console"
)

func (a *app) ui() *cobra.Command {
	command := &cobra.Command{
		Use:   "ui",
		Short: "Serve a console for your browser: commands, terminals, agents, approvals and schedules",
		Long: "Serve a console on 127.0.0.1 until Ctrl-C, and print a link that signs one browser in.\n" +
			"Each line on standard input prints another link.",
		Example: "  drover ui\n  ssh -t -L 7434:127.0.0.1:7434 HOST drover ui --port 7434",
		Args:    cobra.NoArgs,
	}
	var port int
	command.Flags().Var(bounded{&port, 0, math.MaxUint16}, "port", "listen on this `port` (default: any that is free)")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if a.session != "" || a.agent != "" {
			return misuse("the console acts as the operator, so it takes no --session or --agent")
		}
		conn, _, err := a.connect()
		if err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		served, err := console.Listen(ctx, conn, uint16(port))
		if err != nil {
			return err
		}
		warn(command, "this link signs in once, within %.0f minutes. "+
			"Enter prints another, and Ctrl-C ends the console.", console.LinkLife.Minutes())
		signal.Ignore(syscall.SIGTTIN) // as a background job it gives up its input, rather than be stopped
		go func() {
			fmt.Fprintln(command.OutOrStdout(), served.Link())
			lines := bufio.NewScanner(command.InOrStdin())
			for lines.Scan() {
				fmt.Fprintln(command.OutOrStdout(), served.Link())
			}
		}()
		return served.Serve(ctx)
	}
	return command
}
