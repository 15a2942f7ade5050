package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/drover/drover"
)

// largestPage is the most tasks or commands that one call lists.
const largestPage = 1000

// branch is a task, and those that were started in its course.
type branch struct {
	drover.Task
	// Command is known for as long as its session is kept. The ledger does not have it.
	Command string `json:"command,omitempty"`
	// CostUSD includes that of its children.
	CostUSD  float64   `json:"costUsd"`
	Children []*branch `json:"children,omitempty"`
}

// printTree shows tasks, oldest first, each with all that is under it, whatever filter chose them.
func printTree(ctx context.Context, out io.Writer, client *drover.Client, tasks []drover.Task, asJSON bool) error {
	branches, err := gatherBranches(ctx, client, tasks)
	if err != nil {
		return err
	}
	roots := graft(branches)
	if asJSON {
		return printJSON(out, map[string][]*branch{"tasks": roots})
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TASK\tSTATUS\tTIME\tCOST\tRUN\tSUMMARY")
	var owners []string
	owned := map[string][]*branch{}
	for _, root := range roots {
		if owned[root.OwnerKey] == nil {
			owners = append(owners, root.OwnerKey)
		}
		owned[root.OwnerKey] = append(owned[root.OwnerKey], root)
	}
	for _, owner := range owners {
		fmt.Fprintf(table, "%s\t\t\t\t\t\n", cell(owner, 60))
		printBranches(table, owned[owner], "")
	}
	return table.Flush()
}

// gatherBranches adds the tasks of the sub-agents among them, and what the ledger does not know.
func gatherBranches(ctx context.Context, client *drover.Client, tasks []drover.Task) ([]*branch, error) {
	commands := map[string]string{}
	if list, err := client.List(ctx, largestPage); err == nil { // a caller without the process tool sees only labels
		for _, j := range list.Jobs {
			commands[j.ID] = j.Command
		}
	}
	var branches []*branch
	seen := map[string]bool{} // the ids of tasks, and the keys of sessions
	for i := 0; i < len(tasks); i++ {
		task := tasks[i]
		if seen[task.ID] {
			continue
		}
		b := &branch{Task: task, Command: commands[task.SourceID]}
		branches, seen[task.ID] = append(branches, b), true
		if task.Runtime == "subagent" && !seen[task.ChildSessionKey] {
			page, err := client.Tasks(ctx, drover.TaskFilter{SessionKey: task.ChildSessionKey, Limit: largestPage})
			if err != nil {
				return nil, err
			}
			tasks, seen[task.ChildSessionKey] = append(tasks, page.Tasks...), true
		}
		usage := cmp.Or(task.Detail, &drover.TaskDetail{}).Usage
		if task.ChildSessionKey != "" && task.Status == drover.TaskRunning {
			if run, err := client.WaitRun(ctx, task.RunID, 0); err == nil { // else its cost so far is not shown
				usage = run.Usage
			}
		}
		b.CostUSD = cmp.Or(usage, &drover.Usage{}).CostUSD
	}
	return branches, nil
}

// graft puts each branch under the run that started it, and returns those that have none.
func graft(branches []*branch) []*branch {
	slices.Reverse(branches)
	slices.SortStableFunc(branches, func(a, b *branch) int { return cmp.Compare(a.CreatedAt, b.CreatedAt) })
	roots, byID, runsOf, parents := []*branch{}, map[string]*branch{}, map[string][]*branch{}, map[*branch]*branch{}
	for _, b := range branches {
		parent := byID[b.ParentTaskID]
		for _, run := range runsOf[b.OwnerKey] {
			if b.Kind == "exec" && run.StartedAt != 0 && run.StartedAt <= b.CreatedAt && (run.EndedAt == 0 || b.CreatedAt <= run.EndedAt) {
				parent = run
			}
		}
		if parents[b] = parent; parent == nil {
			roots = append(roots, b)
		} else {
			parent.Children = append(parent.Children, b)
		}
		for above := parent; above != nil; above = parents[above] {
			above.CostUSD += b.CostUSD
		}
		byID[b.ID], runsOf[b.ChildSessionKey] = b, append(runsOf[b.ChildSessionKey], b)
	}
	return roots
}

func printBranches(table io.Writer, branches []*branch, indent string) {
	for i, b := range branches {
		fork, stem := "├─ ", "│  "
		if i == len(branches)-1 {
			fork, stem = "└─ ", "   "
		}
		name, cost := cmp.Or(b.Label, b.Description), ""
		if b.Command != "" {
			name = "$ " + b.Command
		}
		if b.ChildSessionKey != "" {
			cost = fmt.Sprintf("$%.4f", b.CostUSD)
		}
		took := cmp.Or(b.EndedAt.Time(), time.Now()).Sub(b.CreatedAt.Time()).Round(time.Second)
		fmt.Fprintf(table, "%s\t%s\t%v\t%s\t%s\t%s\n", indent+fork+cell(name, 40), b.Status, took, cost,
			cell(b.RunID, 60), cell(cmp.Or(b.Error, b.TerminalSummary, b.ProgressSummary), 50))
		printBranches(table, b.Children, indent+stem)
	}
}
