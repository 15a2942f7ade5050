package tracker

import (
	"fmt"
	"strings"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/command/output"
	"github.com/drover/drover/internal/command/shell"
	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/ledger"
)

const (
	kind = ledger.KindExec
	// noticeChars is how much of the output a notice has.
	noticeChars = 400
)

func runID(jobID string) string { return kind + ":" + jobID }

func runIDs(jobs []*job.Job) []string {
	ids := make([]string, len(jobs))
	for i, j := range jobs {
		ids[i] = runID(j.ID)
	}
	return ids
}

// NewTask returns the task of a command that runs. It has OpenClaw's values, which programs compare.
func NewTask(j jobdir.Record) drover.Task {
	task := ledger.NewTask(ledger.RuntimeCLI, kind, runID(j.ID), sessionkey.Key(j.Session), drover.Instant(j.StartedAt))
	task.SourceID, task.Status, task.StartedAt = j.ID, drover.TaskRunning, task.CreatedAt
	task.Label, task.Description, task.ProgressSummary = "CLI command", "Background CLI command", "Command running"
	return task
}

// EndedTask adds a command's ending to its task.
func EndedTask(task drover.Task, exit *jobdir.Exit) drover.Task {
	failure := exit.FailureKind()
	task.EndedAt = drover.Instant(exit.At)
	task.Detail = &drover.TaskDetail{ExitCode: exit.Code, ExitSignal: exit.Signal, FailureKind: failure}
	switch {
	case exit.Reason == jobdir.TimedOut:
		task.Status, task.TerminalSummary, task.Error = drover.TaskTimedOut, "Command stopped", "Command timed out"
	case exit.Reason == jobdir.Cancelled:
		task.Status, task.TerminalSummary, task.Error = drover.TaskCancelled, "Command stopped", "Cancelled by operator"
	case exit.Reason == jobdir.Lost:
		task.Status, task.TerminalSummary, task.Error = drover.TaskLost, "Command lost", "Command lost: "+exit.Detail
	case failure != "":
		task.Status, task.TerminalSummary, task.Error = drover.TaskFailed, "Command failed", fmt.Sprintf("Command failed (%s)", failure)
	case *exit.Code != 0:
		task.Status, task.TerminalSummary, task.Error = drover.TaskFailed, "Command failed", fmt.Sprintf("Command failed (exit code %d)", *exit.Code)
	default:
		task.Status, task.TerminalSummary = drover.TaskSucceeded, "Command completed"
	}
	return task
}

func orphanExit() *jobdir.Exit {
	return &jobdir.Exit{Reason: jobdir.Lost, Detail: "its keeper and its folder are gone", At: time.Now().UnixMilli()}
}

// NoticeText returns "" for an ending that is due no notice.
func NoticeText(j *job.Job, s job.Snapshot) string {
	if j.Notify == jobdir.NotifyNever || s.Exit.Reason == jobdir.Cancelled {
		return ""
	}
	log := s.OpenLog()
	defer log.Close()
	tail, err := output.Tail(log, noticeChars, !s.Done())
	if err != nil {
		tail = "(" + err.Error() + ")"
	}
	tail = strings.TrimRight(tail, " \t\n")
	succeeded := s.Exit.Reason == jobdir.Exited && s.Exit.Code != nil && *s.Exit.Code == 0
	if tail == "" && succeeded && j.Notify != jobdir.NotifyAlways {
		return ""
	}
	text := fmt.Sprintf("Session %s (%s) %s.", j.ID, shell.Name(j.Command), s.Exit)
	if j.Approval != "" {
		text += " It had waited for approval " + j.Approval + "."
	}
	if j.LostEnv {
		text += " Note: " + jobdir.LostEnvWarning + "."
	}
	if failed := s.Exit.Code != nil && *s.Exit.Code != 0; failed && !j.Terminal {
		text = strings.TrimSpace(text + " " + output.TerminalAdvice(tail))
	}
	if tail != "" {
		text += " Its output ends:\n" + tail
	}
	return text
}

// Notice returns the notice of a command's task.
func Notice(task drover.Task, text string) drover.Notice {
	return drover.Notice{
		ID: ledger.NoticeID(task.ID), SessionKey: task.OwnerKey, Kind: ledger.NoticeExec, Text: text,
		TaskID: task.ID, JobID: task.SourceID, CreatedAt: drover.Instant(time.Now().UnixMilli()),
	}
}
