package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/drover/drover/internal/approvals/policy"
	"github.com/drover/drover/internal/sys/proctree"
	"github.com/drover/drover/internal/testing/fakemodel"
)

// claudeUser has the real Claude Code on a scripted model, and has run nothing but `drover install`.
type claudeUser struct {
	*person
	model   *fakemodel.Server
	windows int
}

func newClaudeUser(t *testing.T, installFlags ...string) *claudeUser {
	b := newBox(t)
	b.withOnly("claude", "DROVER_TEST_CLAUDE")
	u := &claudeUser{person: &person{ledgerBox: &ledgerBox{box: b}}, model: fakemodel.Start(t)}
	b.env = slices.Concat(b.env, u.model.Env(), loopbackOnly(u.model.URL),
		[]string{"ANTHROPIC_AUTH_TOKEN=made-up", "ENABLE_TOOL_SEARCH=true", "DISABLE_AUTOUPDATER=1"})
	answered, _ := json.Marshal(obj{"hasCompletedOnboarding": true, "projects": obj{b.work: obj{"hasTrustDialogAccepted": true}}})
	b.writeAtHome(".claude.json", string(answered))
	omits(t, b.install(append([]string{"install", "claude"}, installFlags...)...), "failed")
	return u
}

// window is a Claude Code in a terminal of its own. It has no DROVER_HOME.
type window struct {
	*claudeUser
	name    string
	process proctree.ID
}

func (u *claudeUser) open(args ...string) *window {
	u.t.Helper()
	u.windows++
	w := &window{claudeUser: u, name: fmt.Sprint("window", u.windows)}
	argv := slices.Concat([]string{"env", "-i", "TERM=xterm-256color", "TMPDIR=" + u.root}, u.env, []string{"claude", "--permission-mode", "default"}, args)
	pid, err := strconv.Atoi(strings.TrimSpace(u.tmux("new-session", "-d", "-P", "-F", "#{pane_pid}", "-s", w.name, "-x", "150", "-y", "60", "exec "+policy.Quote(argv))))
	must(u.t, err)
	w.process, err = proctree.Identify(pid)
	must(u.t, err)
	u.t.Cleanup(w.quit)
	w.await("for shortcuts")
	return w
}

// quit closes the terminal, and waits for Claude Code and its hooks to end.
func (w *window) quit() {
	if !w.process.Alive() {
		return
	}
	if w.t.Failed() {
		w.t.Logf("%s:\n%s", w.name, w.screen())
	}
	hooks := w.hooks()
	w.tmux("kill-session", "-t", w.name)
	for _, process := range append(hooks, w.process) {
		awaitGone(w.t, process)
	}
}

func (w *window) screen() string { return w.tmux("capture-pane", "-p", "-t", w.name) }

func (w *window) await(text string) {
	w.t.Helper()
	eventually(w.t, w.name+" to show "+text, func() bool { return strings.Contains(w.screen(), text) })
}

// awaitTools waits until Claude Code has drover's tools. A conversation that begins sooner does not get their descriptions up front.
func (w *window) awaitTools() {
	w.t.Helper()
	w.submit("/mcp")
	w.await(fmt.Sprint(len(w.toolDescriptions()), " tools"))
	w.tmux("send-keys", "-t", w.name, "Escape")
	w.await("for shortcuts")
}

func (w *window) submit(text string) {
	w.t.Helper()
	w.tmux("set-buffer", "--", text, ";", "paste-buffer", "-p", "-t", w.name)
	last := text[strings.LastIndexByte(text, '\n')+1:]
	eventually(w.t, w.name+" to take "+last, func() bool {
		screen := w.screen()
		return strings.Contains(screen, last) || strings.Contains(screen, "[Pasted text")
	})
	w.tmux("send-keys", "-t", w.name, "Enter")
}

// say runs one turn, up to its last words.
func (w *window) say(script, lastWords string) {
	w.t.Helper()
	w.submit(script + "@@say " + lastWords)
	eventually(w.t, w.name+" to say "+lastWords, func() bool {
		screen := w.screen()
		return strings.Contains(screen, "● "+lastWords) && !strings.Contains(screen, "esc to interrupt")
	})
}

// hooks returns the runs of `drover hook` that the window has started.
func (w *window) hooks() (found []proctree.ID) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		if !strings.HasPrefix(proctree.CommandLine(pid), w.binary+" hook claude --home "+w.home) {
			continue
		}
		ancestors, _ := proctree.Ancestors(pid)
		if id, err := proctree.Identify(pid); err == nil && slices.Contains(ancestors, w.process) {
			found = append(found, id)
		}
	}
	return found
}

func (w *window) awaitHooks(count int) {
	w.t.Helper()
	eventually(w.t, fmt.Sprint(count, " waiting hooks"), func() bool { return len(w.hooks()) == count })
}

// build starts a command in the background, and ends the turn. It prints NAME-42 once it is released.
func (w *window) build(name string) (release func()) {
	w.t.Helper()
	hold, release := w.hold()
	w.say(inBackground(hold+"; echo "+name+"-$((6*7))"), name+" has started")
	return release
}

// wakes returns the conversations, as JSON, of the turns that began with a text.
func (u *claudeUser) wakes(text string) (conversations []string) {
	for _, request := range u.model.Requests() {
		if prompt, replies := request.Prompt(); replies == 0 && len(request.Tools) > 0 && strings.Contains(prompt, text) {
			all, _ := json.Marshal(request.Messages)
			conversations = append(conversations, string(all))
		}
	}
	return conversations
}

// wokenOnce waits for a wake, and for the window to have nothing more to wait for.
func (w *window) wokenOnce(text string) (conversation string) {
	w.t.Helper()
	eventually(w.t, "a wake with "+text, func() bool { return len(w.wakes(text)) > 0 })
	w.await("● ok")
	w.say("", "it has settled")
	w.awaitHooks(0)
	equal(w.t, "the number of wakes", len(w.wakes(text)), 1)
	return w.wakes(text)[0]
}
