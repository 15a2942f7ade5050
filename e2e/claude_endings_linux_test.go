package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/drover/drover/internal/testing/fakemodel"
)

// changeClaudeHooks edits the hooks in the user's settings, by event.
func (u *claudeUser) changeClaudeHooks(change func(hooks map[string][]any)) {
	var settings map[string]json.RawMessage
	var hooks map[string][]any
	must(u.t, json.Unmarshal([]byte(u.readAtHome(".claude/settings.json")), &settings))
	must(u.t, json.Unmarshal(settings["hooks"], &hooks))
	change(hooks)
	settings["hooks"], _ = json.Marshal(hooks)
	text, err := json.Marshal(settings)
	must(u.t, err)
	u.writeAtHome(".claude/settings.json", string(text))
}

// awaitWake waits until the model has been told a text, and no turn is running.
func (w *window) awaitWake(text string) {
	w.t.Helper()
	eventually(w.t, "a wake with "+text, func() bool {
		for _, request := range slices.Backward(w.model.Requests()) {
			if len(request.Tools) > 0 { // the others are for titles and the like
				all, _ := json.Marshal(request.Messages)
				return strings.Contains(string(all), text)
			}
		}
		return false
	})
	eventually(w.t, "the turn to end", func() bool { return !strings.Contains(w.screen(), "esc to interrupt") })
}

func (w *window) awaitMade(name string) {
	w.t.Helper()
	eventually(w.t, name, func() bool {
		_, err := os.Stat(w.work + "/" + name)
		return err == nil
	})
}

// gated starts a command that prints NAME-42 once the file NAME is there.
func gated(name string) string {
	return inBackground(fmt.Sprintf("until [ -e %s ]; do sleep 0.1; done; echo %[1]s-$((6*7))", name))
}

func TestClaudeCodeIsWokenAfterAnInterruptOrAnAPIError(t *testing.T) {
	u := newClaudeUser(t, "--trust")
	u.changeClaudeHooks(func(hooks map[string][]any) { // as an earlier release left them
		delete(hooks, "PostToolUse")
		delete(hooks, "UserPromptSubmit")
		delete(hooks, "FileChanged")
	})
	omits(t, u.install("install", "claude", "--trust"), "failed")
	w := u.open()

	w.submit(gated("interrupted") + "@@touch " + w.work + "/hanging\n@@hang")
	w.awaitMade("hanging")
	w.tmux("send-keys", "-t", w.name, "Escape")
	w.await("Interrupted")
	w.write("interrupted", "")
	w.awaitWake("interrupted-42")

	w.submit(gated("failed") + "@@http 400")
	w.await("API Error")
	w.write("failed", "")
	w.awaitWake("failed-42")
}

func TestClaudeCodeIsWokenMoreThanEightTimesInARow(t *testing.T) {
	const wakes = 11
	w := newClaudeUser(t, "--trust").open()
	script := ""
	for i := range wakes {
		script += gated(fmt.Sprint("job", i))
	}
	w.say(script, "all have started")
	for i := range wakes {
		w.write(fmt.Sprint("job", i), "")
		w.awaitWake(fmt.Sprintf("job%d-42", i))
	}
	omits(t, w.readAtHome(".claude/settings.json"), "BLOCK_CAP")
}

func TestDroversHookAndOneThatChangesTheInputBothHold(t *testing.T) {
	u := newClaudeUser(t, "--trust")
	u.write("reply", `{"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput":
		{"command": "until [ -e go ]; do sleep 0.1; done; echo changed-$((6*7))", "background": true}}}`)
	u.changeClaudeHooks(func(hooks map[string][]any) {
		slow := obj{"type": "command", "command": "sleep 0.5; cat reply"}
		hooks["PreToolUse"] = append(hooks["PreToolUse"], obj{"matcher": "mcp__drover__exec", "hooks": []obj{slow}})
	})
	w := u.open()
	w.say(inBackground("echo unchanged"), "it has started")
	w.write("go", "")
	contains(t, w.wokenOnce("changed-42"), "Background work of yours")
}

func TestClaudeCodesOwnSubagentGetsOnlyItsOwnEndings(t *testing.T) {
	w := newClaudeUser(t, "--trust").open()
	child := gated("child") + "@@touch " + w.work + "/begun\n@@await " + w.work + "/ended\n" +
		useDrover("exec", obj{"command": "true"}) + "@@say the child is done"
	agent := obj{"description": "look", "prompt": child, "subagent_type": "general-purpose", "run_in_background": false}
	w.submit(gated("main") + fakemodel.Use("Agent", agent) + "@@say the parent is done")
	w.awaitMade("begun")
	w.write("main", "")
	w.write("child", "")
	eventually(t, "both endings", func() bool {
		return strings.Count(w.cli("tasks").stdout, "succeeded") == 2
	})
	w.write("ended", "")

	heard := func(isParent bool, text string) bool {
		for _, request := range w.model.Requests() {
			all, _ := json.Marshal(request.Messages)
			if strings.Contains(string(all), "the parent is done") == isParent && strings.Contains(string(all), text) {
				return true
			}
		}
		return false
	}
	eventually(t, "the parent to hear of its own", func() bool { return heard(true, "main-42") })
	eventually(t, "the child to hear of its own", func() bool { return heard(false, "child-42") })
	equal(t, "whether the child heard of the parent's", heard(false, "main-42"), false)
}
