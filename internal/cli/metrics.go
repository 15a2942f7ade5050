package cli

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/drover/drover/internal/api/rpc"
	"github.com/drover/drover/internal/api/wire"
)

func (a *app) metrics() *cobra.Command {
	return &cobra.Command{
		Use:     "metrics",
		Short:   "Print the daemon's metrics, for Prometheus",
		Long:    "Print what GET /metrics gives, without starting a daemon. The exit code is 3 if none runs.",
		Example: "  drover metrics | grep ^drover_commands",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			metrics, err := peek[wire.Metrics](command.Context(), a, wire.GetMetrics, wire.None{})
			if errors.Is(err, rpc.ErrNotRunning) {
				return exitError{exitNotRunning, err}
			} else if err == nil {
				_, err = io.WriteString(command.OutOrStdout(), metrics.Text)
			}
			return err
		},
	}
}

// peek makes a call that starts no daemon and takes no notice.
func peek[Out any](ctx context.Context, a *app, operation string, arguments any) (out Out, err error) {
	conn, caller, err := a.connect()
	if err != nil {
		return out, err
	}
	defer conn.Close()
	body, err := json.Marshal(arguments)
	if err != nil {
		return out, err
	}
	caller.Notices = wire.NoticesNone
	reply, err := conn.Call(ctx, rpc.Request{Operation: operation, Caller: caller, Body: body, NoStart: true})
	if err == nil {
		err = json.Unmarshal(reply.Body, &out)
	}
	return out, err
}
