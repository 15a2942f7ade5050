package command

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/keeper/jobdir"
)

const (
	mine     sessionkey.Key = "agent:main:a"
	sibling  sessionkey.Key = "agent:main:b"
	stranger sessionkey.Key = "agent:other:a"
)

type fakeCommand struct {
	info    Info
	stopErr error
	stopped bool
}

func (c *fakeCommand) Info() Info               { return c.info }
func (c *fakeCommand) Changed() <-chan struct{} { return nil }

func (c *fakeCommand) Stop(context.Context, jobdir.Reason) error {
	c.stopped = true
	return c.stopErr
}

type fakeSource []*fakeCommand

func (s fakeSource) Get(id string) Command {
	for _, c := range s {
		if c.info.ID == id {
			return c
		}
	}
	return nil
}

func (s fakeSource) All() (all []Command) {
	for _, c := range s {
		all = append(all, c)
	}
	return all
}

type fakeStarter struct{ fakeSource }

func (fakeStarter) Start(context.Context, *api.Call, Spec) (Command, error) {
	return nil, errors.ErrUnsupported
}

type fakeFleet struct{ fakeSource }

func (fakeFleet) Start(context.Context, *api.Call, Spec) (Remote, error) {
	return nil, errors.ErrUnsupported
}

func (fakeFleet) Refresh(context.Context, *api.Call, []*drover.Job, []string) {}

func newRegistry(pending, remote fakeSource) *Registry {
	registry := NewRegistry(&job.Manager{}, fakeStarter{pending})
	registry.SetFleet(fakeFleet{remote})
	return registry
}

func TestCallersSeeOnlyWhatIsTheirs(t *testing.T) {
	pending := fakeSource{
		{info: Info{ID: "own", Owner: mine, Listed: true, CreatedAt: 1}},
		{info: Info{ID: "foreign", Owner: stranger, Listed: true, CreatedAt: 3}},
		{info: Info{ID: "foreground", Owner: mine, CreatedAt: 4}},
		{info: Info{ID: "both", Owner: stranger, Listed: true, CreatedAt: 5}}, // this node is its own worker
	}
	remote := fakeSource{
		{info: Info{ID: "remote", Owner: sibling, Listed: true, CreatedAt: 2}},
		{info: Info{ID: "both", Owner: mine, Listed: true, CreatedAt: 5}},
		{info: Info{ID: "removed", Owner: mine, Listed: true, Removed: true}},
	}
	registry := newRegistry(pending, remote)
	for name, c := range map[string]struct {
		call            *api.Call
		listed, unknown string
	}{
		"a session":    {&api.Call{Session: mine}, "both remote own", "foreign removed"},
		"the operator": {&api.Call{Operator: true}, "both foreground foreign remote own", "removed"},
		"another node": {&api.Call{Session: mine, Guest: &api.Guest{}}, "own", "remote both"},
	} {
		var ids []string
		for _, entry := range registry.List(c.call) {
			ids = append(ids, entry.ID)
			if found, err := registry.Find(c.call, entry.ID); found != entry.Command {
				t.Errorf("%s finds %v, %v for the listed %s", name, found, err, entry.ID)
			}
		}
		if got := strings.Join(ids, " "); got != c.listed {
			t.Errorf("%s lists %q, want %q", name, got, c.listed)
		}
		for id := range strings.FieldsSeq(c.unknown) {
			if _, err := registry.Find(c.call, id); !errors.Is(err, wire.NotFound) {
				t.Errorf("%s gets %v for %s", name, err, id)
			}
		}
	}
}

func TestStopSessionsStopsEveryKindAndNamesWhatIsLeft(t *testing.T) {
	waiting := &fakeCommand{info: Info{ID: "waiting", Owner: mine}}
	others := &fakeCommand{info: Info{ID: "others", Owner: sibling}}
	done := &fakeCommand{info: Info{ID: "done", Owner: mine, Phase: Done}}
	lingering := &fakeCommand{info: Info{ID: "lingering", Owner: mine, Phase: Lingering, Removed: true}}
	stuck := &fakeCommand{info: Info{ID: "stuck", Owner: mine, Phase: Running}, stopErr: errors.New("no answer")}
	registry := newRegistry(fakeSource{waiting, others}, fakeSource{stuck, done, lingering})

	err := registry.StopSessions(t.Context(), func(owner sessionkey.Key) bool { return owner == mine })
	if err == nil || err.Error() != "cannot stop stuck: no answer" {
		t.Errorf("the error is %v", err)
	}
	for c, want := range map[*fakeCommand]bool{waiting: true, lingering: true, others: false, done: false} {
		if c.stopped != want {
			t.Errorf("%s: stopped is %t", c.info.ID, c.stopped)
		}
	}
}
