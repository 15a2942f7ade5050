package e2e

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/sys/proctree"
	"github.com/drover/drover/internal/testing/fakemodel"
)

// warmCLI is an agent's live process.
type warmCLI struct {
	job             string
	process, keeper proctree.ID
}

// warmCLIs are by session.
func (b *hostedBox) warmCLIs() map[string]warmCLI {
	found := map[string]warmCLI{}
	for _, id := range b.folders() {
		record, err := jobdir.ReadRecord(b.dir().Job(id))
		state, stateErr := jobdir.ReadState(b.dir().Job(id))
		if errors.Join(err, stateErr) == nil && record.Agent && state.Shell.PID != 0 && state.Shell.Alive() {
			found[record.Session] = warmCLI{id, state.Shell, record.Keeper}
		}
	}
	return found
}

// cliOf takes the rest of a key of the agent main.
func (b *hostedBox) cliOf(session string) (found warmCLI) {
	b.t.Helper()
	eventually(b.t, "a process for "+session, func() bool {
		found = b.warmCLIs()["agent:main:"+session]
		return found.job != ""
	})
	return found
}

// transcriptOf has each message's role, and for the assistant its text or tool.
func (b *hostedBox) transcriptOf(session string) string {
	b.t.Helper()
	messages, err := b.op.SessionHistory(b.ctx(), session, 0)
	must(b.t, err)
	var entries []string
	for _, m := range messages {
		entry := string(m.Role)
		if m.Role == drover.RoleAssistant {
			entry = m.Text + m.ToolName
		}
		entries = append(entries, entry)
	}
	return strings.Join(entries, "|")
}

// failureOf waits for a run, which must fail, and returns its error.
func (b *hostedBox) failureOf(id string) string {
	b.t.Helper()
	run := b.outcome(id)
	equal(b.t, "the run's status", run.Status, drover.RunError)
	return run.Error
}

func (b *hostedBox) taskOfRun(id string) *drover.Task {
	b.t.Helper()
	task, err := b.op.Task(b.ctx(), id)
	must(b.t, err)
	return task
}

// filesWith returns the files under a folder that hold a text.
func filesWith(dir, text string) (paths []string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error { // files come and go
		if err == nil && entry.Type().IsRegular() {
			if content, _ := os.ReadFile(path); strings.Contains(string(content), text) {
				paths = append(paths, path)
			}
		}
		return nil
	})
	return paths
}

// askColour is a script that asks "Which?", and says the outcome.
var askColour = fakemodel.Use("AskUserQuestion", obj{"questions": []obj{{
	"question": "Which?", "header": "Colour", "multiSelect": false,
	"options": []obj{{"label": "Red", "description": "warm"}, {"label": "Blue", "description": "cool"}},
}}})

// openQuestion waits until exactly one approval is listed.
func (b *hostedBox) openQuestion() drover.Approval {
	b.t.Helper()
	var waiting []drover.Approval
	eventually(b.t, "one question", func() bool {
		var err error
		waiting, err = b.op.Approvals(b.ctx())
		must(b.t, err)
		return len(waiting) == 1
	})
	return waiting[0]
}

// scriptedCLI makes a shell script the runtime. It can run the fake CLI as "$CLI".
func (b *hostedBox) scriptedCLI(script string) (restore func()) {
	b.t.Helper()
	program, path := b.program, filepath.Join(b.root, "scripted-cli")
	// Written by another process: a fork of this one could hold it open, and so unfit to run.
	write := exec.Command("sh", "-c", `printf "#!/bin/sh\nCLI=%s\n%s\n" "$1" "$2" >"$0" && chmod 700 "$0"`, path, program, script)
	equal(b.t, "writing the script", b.run(write), ran{})
	b.program = path
	b.reconfigure("")
	return func() {
		b.program = program
		b.reconfigure("")
	}
}
