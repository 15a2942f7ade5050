package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api/wire"
)

func (a *app) nodes() *cobra.Command {
	command := &cobra.Command{
		Use: "nodes", Short: "List the machines of the fleet", Args: cobra.NoArgs,
		Example: "  drover nodes",
	}
	asJSON := jsonFlag(command)
	command.RunE = a.withClient(func(command *cobra.Command, client *drover.Client, _ []string) error {
		nodes, err := client.Nodes(command.Context())
		if err != nil {
			return err
		} else if *asJSON {
			return printJSON(command.OutOrStdout(), wire.Nodes[drover.Node]{Nodes: nodes})
		}
		table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "NAME\tSTATUS\tLOAD\tVERSION\tSEEN\tLABELS")
		for _, node := range nodes {
			fmt.Fprintln(table, nodeRow(node))
		}
		return table.Flush()
	})
	return command
}

func nodeRow(node drover.Node) string {
	status := "up"
	seen := "now"
	if !node.Reachable {
		status = "unreachable"
		seen = max(time.Since(node.LastSeenAt.Time()), 0).Round(time.Second).String() + " ago"
	}
	if node.Self {
		status += " (this one)"
	}
	load := "-"
	if node.Serves {
		load = fmt.Sprintf("%d/%d", node.Running, node.MaxRunning)
	}
	var labels []string
	for _, name := range slices.Sorted(maps.Keys(node.Labels)) {
		labels = append(labels, name+"="+node.Labels[name])
	}
	cells := []string{node.Name, status, load, cell(node.Version, 40), seen, cell(strings.Join(labels, ","), 200)}
	return strings.Join(cells, "\t")
}
