package hosting

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/command/output"
	"github.com/drover/drover/internal/ledger"
)

func outcomeText(status drover.TaskStatus) string {
	switch status {
	case drover.TaskSucceeded:
		return "completed"
	case drover.TaskTimedOut:
		return "timed out"
	case drover.TaskCancelled:
		return "was cancelled"
	case drover.TaskLost:
		return "was lost"
	default:
		return "failed"
	}
}

// Announcement tells of a run's end. Its status is the run's, never what the agent says. The reply is last, since a result may cut it.
func Announcement(task drover.Task, result drover.Run, replyChars int) string {
	const errorChars = 1000
	name := "Sub-agent"
	if task.Runtime != ledger.RuntimeSubagent {
		name = "The run"
	}
	if task.Label != "" {
		name += fmt.Sprintf(" %q", task.Label)
	}
	text := fmt.Sprintf("%s %s (%s; run %s; session %s).", name, outcomeText(task.Status), Stats(result), result.ID, result.SessionKey)
	if result.Error != "" {
		text += fmt.Sprintf("\nError: %.*s", errorChars, result.Error)
		if result.Warning != "" { // it may be the cause
			text += fmt.Sprintf("\nWarning: %.*s", errorChars, result.Warning)
		}
	}
	return text + ReplyText(result, replyChars)
}

// Stats gives a run's time, tokens and cost in a few words.
func Stats(result drover.Run) string {
	usage := *cmp.Or(result.Usage, &drover.Usage{})
	took := time.Duration(result.EndedAt-cmp.Or(result.StartedAt, result.EndedAt)) * time.Millisecond
	return fmt.Sprintf("runtime %v, %d tokens in, %d out, cost $%.4f", took.Round(100*time.Millisecond),
		usage.InputTokens+usage.CacheReadTokens+usage.CacheWriteTokens, usage.OutputTokens, usage.CostUSD)
}

// ReplyText is a run's reply as a paragraph, marked if it is partial or cut. It is "" if there is none.
func ReplyText(result drover.Run, chars int) string {
	reply, isCut := output.Cut(result.Reply, chars)
	if isCut {
		reply += "\n[The reply is cut here; sessions_history has more, unless its session was deleted.]"
	}
	switch {
	case IsSilent(result.Reply):
		return ""
	case result.Partial:
		return "\nPartial text, not a final answer:\n" + reply
	}
	return "\nIts reply:\n" + reply
}

// IsSilent reports whether a reply is an agent's way to say nothing.
func IsSilent(reply string) bool {
	return slices.Contains([]string{"", "NO_REPLY", "HEARTBEAT_OK"}, strings.TrimSpace(reply))
}
