package tools

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/args"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/command/job"
)

// action acts on the one command that a call names.
type action func(context.Context, *api.Call, *job.Job, wire.Process) (*api.Answer, error)

func (t *Tools) process(ctx context.Context, call *api.Call, in wire.Process) (*api.Answer, error) {
	if err := call.PermitOversight(wire.ProcessTool); err != nil {
		return nil, err
	}
	in.Action = Action(in.Action)
	switch in.Action {
	case "list":
		return t.list(ctx, call, in)
	case "wait":
		return t.wait(ctx, call, in)
	}
	act := t.action(in.Action)
	if act == nil {
		actions := args.Of[wire.Process]().Schema().Properties["action"].Enum
		return nil, invalid("unknown action %.40q; the actions are %v", in.Action, actions)
	}
	jobs, err := t.named(call, in)
	if err != nil {
		return nil, err
	} else if len(jobs) > 1 {
		return nil, invalid("%s takes one sessionId; only wait takes several", in.Action)
	}
	if err := RefuseTypedPlaceholders(call, in, jobs[0].Masked); err != nil {
		return nil, err
	}
	return act(ctx, call, jobs[0], in)
}

// RefuseTypedPlaceholders refuses input that has the placeholder of one of the caller's secrets, or of one with one of some names.
func RefuseTypedPlaceholders(call *api.Call, in wire.Process, names []string) error {
	return call.RefusePlaceholders("the input", in.Data+in.Text+in.Literal+strings.Join(in.Keys, ""), names...)
}

// Action gives the name of an action its normal form.
func Action(name string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "_", "-")
}

func (t *Tools) action(name string) action {
	switch name {
	case "poll":
		return t.poll
	case "log":
		return t.readLog
	case "write", "submit", "send-keys", "paste":
		return t.input
	case "screen":
		return t.screen
	case "resize":
		return t.resize
	case "signal":
		return t.signal
	case "extend":
		return t.extend
	case "kill":
		return t.kill
	case "clear":
		return t.clear
	case "remove":
		return t.remove
	}
	return nil
}

// MaxNamed bounds the commands of one wait.
const MaxNamed = 64

// named returns the commands that a call names, each once.
func (t *Tools) named(call *api.Call, in wire.Process) ([]*job.Job, error) {
	var jobs []*job.Job
	for _, id := range IDs(append([]string{in.SessionID}, in.SessionIDs...)) {
		j, err := t.find(call, id)
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, j)
	}
	switch {
	case len(jobs) == 0:
		return nil, invalid("%s needs a sessionId. %s", in.Action, t.liveText(call))
	case len(jobs) > MaxNamed:
		return nil, invalid("sessionIds has %d sessions; the limit is %d", len(jobs), MaxNamed)
	}
	return jobs, nil
}

// IDs returns the ids in a list, each once.
func IDs(items []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(words(items), func(id string) (isRepeat bool) {
		isRepeat, seen[id] = seen[id], true
		return isRepeat
	})
}

// words splits the items of a list, any of which may be a whole list in one string.
func words(items []string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(items, " "), ",", " "))
}

// find returns a command that the caller may see. Another agent's is as unknown as any.
func (t *Tools) find(call *api.Call, id string) (*job.Job, error) {
	if j := t.jobs.Get(id); j != nil && call.Sees(j.Session) {
		return j, nil
	}
	return nil, wire.Refuse(wire.NotFound, "no session %.40q: it is mistyped, cleared or expired. %s", id, t.liveText(call))
}

func (t *Tools) liveText(call *api.Call) string {
	var live []*job.Job
	for _, j := range t.visible(call) {
		if !j.Snapshot().Done() {
			live = append(live, j)
		}
	}
	if len(live) == 0 {
		return "Nothing is running."
	}
	return fmt.Sprintf("Running: %s.", mention(live))
}
