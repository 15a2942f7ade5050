package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/approvals/policy"
)

// completionTimeout is as long as a person waits for the Tab key.
const completionTimeout = 3 * time.Second

// A source calls offer for each id that the daemon has. It starts no daemon, and without one has no ids.
type source func(ctx context.Context, offer func(id, about string))

// oneOf completes the first argument, and anyOf each of them.
func oneOf(ids source) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return anyOf(ids)(command, args, typed)
	}
}

func anyOf(ids source) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		var found []cobra.Completion
		ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
		defer cancel()
		ids(ctx, func(id, about string) {
			if strings.HasPrefix(id, typed) && !slices.Contains(args, id) && isPlainWord(id) {
				found = append(found, cobra.CompletionWithDesc(id, cell(about, 60)))
			}
		})
		return found, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

// isPlainWord reports whether an id is safe to complete. An agent chooses its keys, and a shell would expand some.
func isPlainWord(id string) bool {
	return strings.Trim(strings.ToLower(id), "abcdefghijklmnopqrstuvwxyz0123456789:._-/@+") == ""
}

// files lets the shell complete an argument as a file's name.
func files(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveDefault
}

// listed calls an operation that lists something. It drops any error, because a completion has nowhere to show one.
func listed[Out any](ctx context.Context, a *app, operation string, arguments any) Out {
	out, _ := peek[Out](ctx, a, operation, arguments)
	return out
}

func anyJob(drover.Job) bool           { return true }
func isLive(j drover.Job) bool         { return j.EndedAt == 0 || j.Status == drover.Lingering }
func hasTerminal(j drover.Job) bool    { return j.Terminal }
func isLiveTerminal(j drover.Job) bool { return j.Terminal && j.Status == drover.Running }

func (a *app) commandIDs(fits func(drover.Job) bool) source {
	return func(ctx context.Context, offer func(id, about string)) {
		const most = 10_000
		arguments := wire.Process{Action: "list", Limit: most}
		for _, j := range listed[wire.Answer[drover.List]](ctx, a, wire.ProcessTool, arguments).Details.Jobs {
			if fits(j) {
				offer(j.ID, statusOf(j)+": "+j.Command)
			}
		}
	}
}

func (a *app) taskIDs(ctx context.Context, offer func(id, about string)) {
	for _, task := range listed[drover.TaskPage](ctx, a, wire.ListTasks, wire.TaskFilter{Limit: largestPage}).Tasks {
		offer(task.RunID, string(task.Status)+": "+cmp.Or(task.Label, task.Description))
	}
}

func (a *app) noticeIDs(ctx context.Context, offer func(id, about string)) {
	inbox := wire.InboxWait{Inbox: wire.Inbox{All: a.session == "" && a.agent == ""}, TimeoutMs: new(int64)}
	for _, notice := range listed[wire.Notices[drover.Notice]](ctx, a, wire.WaitInbox, inbox).Notices {
		offer(notice.ID, notice.Text)
	}
}

func (a *app) sessionKeys(ctx context.Context, offer func(id, about string)) {
	filter := wire.SessionFilter{Limit: largestPage}
	for _, session := range listed[wire.Sessions[drover.Session]](ctx, a, wire.ListSessions, filter).Sessions {
		offer(session.Key, cmp.Or(session.Label, session.Dir))
	}
}

func (a *app) scheduleIDs(ctx context.Context, offer func(id, about string)) {
	filter := wire.ScheduleFilter{IncludeDisabled: true}
	for _, s := range listed[wire.Schedules[drover.Schedule]](ctx, a, wire.ListSchedules, filter).Schedules {
		offer(s.ID, cmp.Or(s.Name, s.Timing.String()))
	}
}

func (a *app) approvalIDs(ctx context.Context, offer func(id, about string)) {
	waiting := listed[wire.Approvals[drover.Approval]](ctx, a, wire.ListApprovals, wire.None{})
	for _, approval := range waiting.Approvals {
		offer(approval.ID, cmp.Or(approval.Command, approval.Kind))
	}
}

func (a *app) ruleIDs(ctx context.Context, offer func(id, about string)) {
	for _, rule := range listed[wire.SavedRules[drover.SavedRule]](ctx, a, wire.ListSavedRules, wire.None{}).Rules {
		offer(rule.ID, policy.Quote(rule.Argv))
	}
}

func (a *app) tokenIDs(ctx context.Context, offer func(id, about string)) {
	for _, token := range listed[wire.Tokens](ctx, a, wire.ListTokens, wire.None{}).Tokens {
		offer(token.ID, cmp.Or(token.Label, holderOf(token)))
	}
}
