package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/home"
	"github.com/drover/drover/internal/mcpserver"
	"github.com/drover/drover/internal/rpc"
	"github.com/drover/drover/internal/self"
	"github.com/drover/drover/internal/wire"
)

func (a *app) mcp() *cobra.Command {
	command := &cobra.Command{
		Use:     "mcp",
		Short:   "Offer the tools to an MCP client on standard input and output",
		Example: "  claude mcp add --scope user drover -- drover mcp",
		Args:    cobra.NoArgs,
	}
	structured := command.Flags().Bool("structured", false, "send details as structuredContent, not in _meta")
	command.RunE = func(command *cobra.Command, _ []string) error {
		dir, err := home.Find(a.home)
		binary, binaryErr := self.Executable()
		if err := cmp.Or(err, binaryErr); err != nil {
			return err
		}
		self.ReserveThreads(4)
		caller := rpc.ThisProcess()
		caller.Session, caller.Agent = a.session, cmp.Or(a.agent, "main") // never the operator
		in, out, restore := pollableStdio()
		defer restore()
		return mcpserver.Serve(command.Context(), in, out, mcpserver.Options{Daemon: rpc.New(dir, binary), Caller: caller, Structured: *structured})
	}
	return command
}

// pollableStdio has the runtime's poller wait for input, which spares each call
// a hand-over between threads. The output may share the input's mode.
func pollableStdio() (in, out *os.File, restore func()) {
	info, err := os.Stdin.Stat()
	if err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 || syscall.SetNonblock(syscall.Stdin, true) != nil {
		return os.Stdin, os.Stdout, func() {}
	}
	in, out = os.NewFile(uintptr(syscall.Stdin), "stdin"), os.NewFile(uintptr(syscall.Stdout), "stdout")
	return in, out, func() { _ = syscall.SetNonblock(syscall.Stdin, false) }
}

func (a *app) call() *cobra.Command {
	return &cobra.Command{
		Use:     "call OPERATION [JSON | -]",
		Short:   "Call any operation, with JSON in and out",
		Long:    "Call any operation. With -, its arguments are read from standard input. A refusal is printed too, and the exit code is 1.",
		Example: `  drover call exec '{"command": "make", "yieldMs": 60000}'`,
		Args:    cobra.RangeArgs(1, 2),
		RunE: a.withClient(func(command *cobra.Command, client *drover.Client, args []string) (err error) {
			var arguments json.RawMessage
			if len(args) > 1 {
				arguments = json.RawMessage(args[1])
			}
			if string(arguments) == "-" {
				if arguments, err = io.ReadAll(io.LimitReader(command.InOrStdin(), wire.MaxRequestBytes+1)); err != nil {
					return err
				}
			}
			result, err := client.Call(command.Context(), args[0], arguments)
			if refusal, ok := errors.AsType[*wire.Refusal](err); ok {
				return errors.Join(err, printJSON(command.OutOrStdout(), refusal.Body()))
			} else if err != nil {
				return err
			}
			return printJSON(command.OutOrStdout(), result)
		}),
	}
}
