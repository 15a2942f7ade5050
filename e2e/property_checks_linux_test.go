package e2e

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover/drover"
)

func (w *world) allTasks() (tasks []drover.Task) {
	filter := drover.TaskFilter{Limit: 1000}
	for {
		page, err := w.op.Tasks(w.ctx(), filter)
		must(w.t, err)
		tasks = append(tasks, page.Tasks...)
		if page.NextCursor == "" {
			return tasks
		}
		filter.Cursor = page.NextCursor
	}
}

// checkTasks compares the ledger with the model after a step. A stop returns only once the work has ended,
// so there is nothing to wait for, with the one exception below.
func (w *world) checkTasks() {
	tasks := map[string]drover.Task{}
	for _, task := range w.allTasks() {
		tasks[task.RunID] = task
	}
	for _, piece := range w.work {
		task, exists := tasks[piece.runID]
		// If a scheduled command is stopped while it awaits approval, the scheduler ends its task a moment later.
		if task.Runtime == "cron" && task.Status == drover.TaskQueued && piece.kind.asks && piece.ending != "" {
			eventually(w.t, "the end of "+piece.name, func() bool { return w.taskOf(piece).Status.Ended() })
			task = *w.taskOf(piece)
		}
		switch {
		case !exists:
			w.t.Errorf("%v has no task", piece)
		case task.OwnerKey != piece.owner:
			w.t.Errorf("the task of %v belongs to %s", piece, task.OwnerKey)
		case piece.ending == "" && task.Status.Ended():
			w.t.Errorf("%v should be live, but is %s: %s", piece, task.Status, task.Error)
		case piece.ending != "" && task.Status != piece.ending:
			w.t.Errorf("%v should be %s, but is %s: %s", piece, piece.ending, task.Status, task.Error)
		}
		if piece.ending != "" && !piece.isKnownGone {
			w.checkHasNoProcess(piece)
		}
	}
	for _, approval := range w.approvals() {
		isAsking := func(piece *work) bool { return piece.awaitsApproval && piece.isIn(approval.Command) }
		if !slices.ContainsFunc(w.live(), isAsking) {
			w.t.Errorf("a person is still asked about %s", approval.Command)
		}
	}
	if w.t.Failed() {
		w.t.FailNow()
	}
}

func (w *world) checkHasNoProcess(piece *work) {
	for _, line := range w.commandLines() {
		if piece.isIn(line) || strings.Contains(line, "/"+piece.name+".gate") {
			w.t.Errorf("%v has ended, but this runs on: %s", piece, line)
		}
	}
	piece.isKnownGone = true
}

// markHistory has the bystander run a command, and returns the id of an event that follows all earlier ones.
func (w *world) markHistory() int64 {
	w.ended(w.spawn(bystander, "true"))
	for open, err := range w.op.Events(w.ctx(), 0) {
		must(w.t, err)
		return open.ID
	}
	w.t.Fatal("the event stream did not open")
	return 0
}

// checkHistory counts each piece of work's runs, its endings, and its notices as written and as heard.
func (w *world) checkHistory() {
	for _, owner := range w.owners {
		w.hear(owner)
	}
	statuses, written := w.readHistory()
	for id, history := range statuses { // these include the tasks of sub-agents' commands
		history = slices.Compact(history)
		if slices.IndexFunc(history, drover.TaskStatus.Ended) != len(history)-1 || written[id] > 1 {
			w.t.Errorf("this task was %v, and had %d notices: %+v", history, written[id], w.taskOfRun(id))
		}
	}
	for _, piece := range w.work {
		id := w.taskOf(piece).ID
		switch {
		case len(statuses[id]) == 0:
			w.t.Errorf("%v had no events", piece)
		case piece.isDueNotice && written[id] == 0:
			w.t.Errorf("%v, which is %s, gave no notice", piece, piece.ending)
		case w.heard[id] > 1, piece.isDueNotice && !piece.hasLostOwner && w.heard[id] == 0:
			w.t.Errorf("%v, which is %s, was heard of %d times", piece, piece.ending, w.heard[id])
		}
		w.checkRuns(piece)
	}
}

// readHistory returns, by task id, the statuses that the events have shown and the number of notices.
func (w *world) readHistory() (statuses map[string][]drover.TaskStatus, notices map[string]int) {
	statuses = map[string][]drover.TaskStatus{}
	notices = map[string]int{}
	last := w.markHistory()
	for event, err := range w.op.Events(w.ctx(), w.firstEvent) {
		must(w.t, err)
		switch event.Type {
		case drover.EventGap:
			w.t.Fatal("the run has more events than drover keeps; use fewer -property.steps")
		case drover.EventTask:
			statuses[event.Task.ID] = append(statuses[event.Task.ID], event.Task.Status)
		case drover.EventNotice:
			notices[event.Notice.TaskID]++
		default: // the others say nothing of endings
		}
		if event.ID >= last {
			break
		}
	}
	return statuses, notices
}

func (w *world) checkRuns(piece *work) {
	least, most := 1, 1
	isStopped := piece.ending == drover.TaskCancelled
	if isStopped {
		least = 0
	}
	if piece.kind.hasNoCommand || piece.awaitsApproval || piece.kind.isQueued && isStopped {
		least, most = 0, 0
	}
	if runs := w.runs(piece); runs < least || runs > most {
		w.t.Errorf("%v, which is %s, ran %d times", piece, piece.ending, runs)
	}
}

// checkNothingIsLeft stops the daemons without --kill, so that only they and their idle keepers may go with them.
func (w *world) checkNothingIsLeft() {
	w.freeBusyWorker()
	w.awaitNone("live tasks", func() (left []string) {
		for _, task := range w.allTasks() {
			if !task.Status.Ended() {
				left = append(left, fmt.Sprintf("%+v", task))
			}
		}
		return left
	})
	for _, owner := range w.owners {
		w.deleteOwner(owner)
	}
	// A stopped sub-agent keeps the notice of its command for a next turn, until its own session is deleted.
	for _, piece := range w.work {
		if piece.kind.isAgent {
			must(w.t, w.op.DeleteSession(w.ctx(), w.taskOf(piece).ChildSessionKey))
		}
	}
	for _, notice := range w.inbox() {
		w.t.Errorf("a notice is left for %s: %s", notice.SessionKey, notice.Text)
	}
	for _, stream := range []string{"DROVER_QUEUE", "DROVER_ENDINGS"} {
		eventually(w.t, stream+" to empty", func() bool { return w.fleet.server.messages(stream) == 0 })
	}
	nodes := []*node{w.requester, w.idleWorker, w.busyWorker}
	for _, n := range nodes {
		n.stopDaemon()
	}
	for _, n := range nodes {
		n.awaitNone("processes on "+n.name, func() (left []string) {
			for name, ids := range n.processes() {
				left = append(left, fmt.Sprint(name, ids))
			}
			return left
		})
	}
}
