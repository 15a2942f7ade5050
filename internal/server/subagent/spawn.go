package subagent

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/agent/hosting"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/command/launch"
	"github.com/drover/drover/internal/command/output"
	"github.com/drover/drover/internal/config"
)

const (
	maxLabel = 256
	// taskChars is how much of its message a run's task keeps.
	taskChars = 2000
)

// waitEnded is stored with the run, so a call that is tried again knows its own doing.
var waitEnded = hosting.Stop{Status: drover.TaskTimedOut, Reason: "it was aborted when its requester's wait ended (timeoutSeconds)"} //nolint:errname // see Stop

func (t tools) spawn(ctx context.Context, call *api.Call, in wire.Spawn) (*api.Answer, error) {
	in.Label, in.Model, in.TimeoutSeconds = strings.TrimSpace(in.Label), strings.TrimSpace(in.Model), math.Floor(in.TimeoutSeconds)
	settings := call.Settings.Hosting
	info := hosting.RunInfo{
		ID: derivedID(call, "run"), Session: sessionkey.Parse("subagent:"+derivedID(call, "subagent"), call.Session.Agent()), Lane: config.SubagentLane,
		Child: childOf(call, call.Session, in.Cleanup == "delete"),
	}
	switch err := cmp.Or(call.Permit(wire.SpawnTool), info.Lifetime("runTimeoutSeconds", in.RunTimeoutSeconds, settings)); {
	case err != nil:
		return nil, err
	case strings.TrimSpace(in.Task) == "":
		return nil, invalid("task is empty")
	case len(in.Label) > maxLabel:
		return nil, invalid("label is longer than %d bytes", maxLabel)
	}
	if in.Node != "" && call.Config.Fleet().URL == "" {
		return nil, wire.NoFleet()
	}
	model, modelErr := settings.SubagentModel, error(nil)
	if in.Model != "" && in.Model != config.DefaultModel {
		if modelErr = settings.CheckModel(in.Model); modelErr == nil {
			model = in.Model
		}
	}

	var held *claim
	if in.TimeoutSeconds > 0 {
		held = t.claim(call, info.ID, string(call.Session))
	}
	if err := t.submitOnce(ctx, info.ID, func() (hosting.Request, error) { return t.planChild(call, info, model, in) }); err != nil {
		return notStarted(err), nil
	}
	details := drover.Subagent{Status: drover.RunAccepted, SessionKey: string(info.Session), RunID: info.ID, Label: in.Label}
	text := fmt.Sprintf("The sub-agent is at work (run %s; session %s). Its answer will come by itself; to block for it, call subagents wait.", info.ID, info.Session)
	if held != nil {
		var err error
		if details, text, err = t.attend(ctx, call, held, in.TimeoutSeconds, details); err != nil {
			return nil, err
		}
	}
	if in.Model != "" {
		details.ModelApplied = new(modelErr == nil)
	}
	if modelErr != nil {
		details.Warning = strings.TrimSuffix(modelErr.Error()+", so it has the default model; "+details.Warning, "; ")
	}
	if details.Warning != "" {
		text += "\n[Warning: " + details.Warning + "]"
	}
	return &api.Answer{Text: text, Details: details}, nil
}

func childOf(call *api.Call, requester sessionkey.Key, deleteAfter bool) *hosting.Child {
	child := &hosting.Child{Requester: requester, ReplyChars: limitsOf(call).replyChars, DeleteAfter: deleteAfter}
	if requester == call.Session {
		child.Client = call.Starter()
	}
	return child
}

// planChild gives the child its requester's agent, environment and umask, and so its rights.
// Its task is not Typed, since the CLI would then expand the commands and files that it names.
func (t tools) planChild(call *api.Call, info hosting.RunInfo, model string, in wire.Spawn) (hosting.Request, error) {
	origin, err := hosting.OriginOf(call)
	origin.Label, origin.Model = in.Label, model
	if runtime := strings.TrimSpace(in.Runtime); err == nil && in.Node != "" {
		origin.Remote = &hosting.Remote{Node: in.Node, Dir: in.Workdir, Runtime: runtime}
	} else if err == nil {
		origin.Runtime, origin.SystemPrompt = cmp.Or(runtime, call.Settings.Hosting.Runtime), systemPrompt(call, info.Session, in.Label)
		origin.Dir, err = launch.Folder(call, in.Workdir)
		err = cmp.Or(err, t.host.CheckRuntime(call.Config, origin))
	}
	description, _ := output.Cut(call.Secrets().Text(in.Task), taskChars)
	return hosting.Request{RunInfo: info, Prompt: in.Task, Origin: origin, Task: drover.Task{Label: in.Label, Description: description}}, err
}

func systemPrompt(call *api.Call, key sessionkey.Key, label string) string {
	lines := []string{"You are a sub-agent. Another session has handed you one task, which is your first message."}
	if label != "" {
		lines = append(lines, fmt.Sprintf("Your label: %q", label))
	}
	client := cmp.Or(call.Client, "drover")
	return strings.Join(append(lines,
		"Your session: "+string(key),
		fmt.Sprintf("Your requester's session: %q", call.Session),
		fmt.Sprintf("Your requester's client: %.80q", client),
		"Do that task and nothing else. No person reads along, so decide for yourself where you can.",
		"End on a plain answer that is complete by itself: your last message is all that your requester gets. If it should hear nothing, answer only ANNOUNCE_SKIP.",
		"Start background work with drover's exec, not with a shell of your own. You may then end your turn: you are woken when it ends, and your answer after that is the one that counts.",
	), "\n")
}

// attend waits for a child, and aborts it if the wait ends first. But a wait
// that only the caller's client has cut short leaves it running.
func (t tools) attend(ctx context.Context, call *api.Call, held *claim, seconds float64, child drover.Subagent) (drover.Subagent, string, error) {
	limits := limitsOf(call)
	results, err := t.await(ctx, call, limits.wait(&seconds), child.RunID)
	if err == nil && results[0].EndedAt == 0 && seconds <= limits.maxWait.Seconds() {
		_, _ = t.host.Stop(ctx, waitEnded, func(r hosting.RunInfo) bool { return r.ID == child.RunID }) // if it is slow to stop, that shows below
		if results, err = t.await(ctx, call, 0, child.RunID); err == nil && results[0].EndedAt == 0 {
			child.Status, child.Error = drover.RunUnfinished, waitEnded.Reason
			return child, fmt.Sprintf("The wait has ended, and the sub-agent (run %s) is being aborted. A notice will follow.", child.RunID), nil
		}
	}
	if err != nil {
		return child, "", err
	} else if results[0].EndedAt == 0 {
		child.Warning = fmt.Sprintf("this client can wait only %v at a time", limits.maxWait)
		return child, fmt.Sprintf("The sub-agent is still at work (run %s; session %s). Call subagents wait for its answer.", child.RunID, child.SessionKey), nil
	}
	task, err := t.find(call, child.RunID)
	if err != nil {
		return child, "", err
	}
	held.use()
	child, text := ending(task, results[0], limits.replyChars)
	if strings.HasPrefix(child.Error, waitEnded.Reason) {
		child.Status = drover.RunUnfinished
	}
	return child, text, nil
}
