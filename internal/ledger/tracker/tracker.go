// Package tracker keeps the ledger in step with background commands.
//
// The job folders are the truth. The tracker only ever asks what a command's
// task and notice should be by now, and writes the difference, so the same code
// serves a live command, a restart, a full disk and a rebuilt database. No
// command waits for it.
package tracker

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/ledger"
	"github.com/drover/drover/internal/ledger/store"
	"github.com/drover/drover/internal/sys/crashpoint"
)

const (
	// gatherTime lets the reply about a change go out before the database competes with it for
	// a core, and puts changes that come close together into one transaction.
	gatherTime = 5 * time.Millisecond
	retryPause = 500 * time.Millisecond
	// catchUpTimeout is reached only when the disk all but stands still.
	catchUpTimeout = 10 * time.Second
	// retryTimeout is how long a session's call waits for a ledger that failed a moment ago.
	retryTimeout = 200 * time.Millisecond
)

// Tracker is the ledger's worker for commands.
type Tracker struct {
	store  *store.Store
	ledger *ledger.Ledger
	log    *slog.Logger
	jobs   *job.Manager
	wake   chan struct{}
	hurry  chan struct{} // cuts the pause before a round short

	runEnded RunEnded

	mu            sync.Mutex
	next, writing *batch // writing is nil between rounds
	failure       error  // of the last round
}

// batch is what one transaction brings up to date.
type batch struct {
	jobs map[*job.Job]bool
	// everything asks for every command and every task to be compared.
	everything bool
	done       chan struct{}
}

func newBatch() *batch { return &batch{jobs: map[*job.Job]bool{}, done: make(chan struct{})} }

// New returns a tracker. Give its Note to the job manager, and then Start it.
func New(s *store.Store, tasks *ledger.Ledger, log *slog.Logger) *Tracker {
	return &Tracker{
		store: s, ledger: tasks, log: log,
		wake: make(chan struct{}, 1), hurry: make(chan struct{}, 1), next: newBatch(),
	}
}

// Start reconciles the ledger with the commands, both ways, and then follows them until ctx ends.
func (t *Tracker) Start(ctx context.Context, jobs *job.Manager) {
	t.jobs = jobs
	t.ledger.SetWorker(kind, t)
	t.ledger.OnAck(func(notice drover.Notice) {
		if j := jobs.Find(notice.JobID); j != nil {
			j.MarkEndingRead()
		}
	})
	compareEverything := func() { t.add(func(b *batch) { b.everything = true }) }
	t.store.OnReplace(compareEverything)
	compareEverything()
	go t.run(ctx)
}

// Note says that a background command has changed in a way that the ledger may show. It does not block.
func (t *Tracker) Note(j *job.Job) {
	if j.Requester == "" {
		t.add(func(b *batch) { b.jobs[j] = true })
	} else if j.HasEnded() {
		go j.MarkRecorded() // the fleet holds it until its ending is stored
	}
}

func (t *Tracker) add(change func(*batch)) {
	t.mu.Lock()
	change(t.next)
	t.mu.Unlock()
	nudge(t.wake)
}

func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (t *Tracker) run(ctx context.Context) {
	for pause := time.Duration(0); ; {
		select {
		case <-t.wake:
		case <-ctx.Done():
			return
		}
		select {
		case <-t.hurry:
		case <-time.After(pause):
		}
		if pause = gatherTime; t.round() != nil {
			pause = retryPause
		}
	}
}

func (t *Tracker) round() error {
	t.mu.Lock()
	b := t.next
	t.next, t.writing = newBatch(), b
	t.mu.Unlock()

	err := t.write(b)
	if err != nil {
		t.add(func(next *batch) {
			maps.Copy(next.jobs, b.jobs)
			next.everything = next.everything || b.everything
		})
	}
	t.mu.Lock()
	if err != nil && t.failure == nil {
		t.log.Warn("the ledger is behind; commands run on, and it catches up from their folders", "error", err)
	} else if err == nil && t.failure != nil {
		t.log.Info("the ledger has caught up")
	}
	t.writing, t.failure = nil, err
	t.mu.Unlock()
	close(b.done)
	return err
}

func (t *Tracker) write(b *batch) error {
	if len(b.jobs) == 0 && !b.everything {
		return nil
	}
	var ended []*job.Job
	err := t.store.Write(func(tx *store.Tx) (err error) {
		ended = nil
		jobs := slices.Collect(maps.Keys(b.jobs))
		var settled map[string]bool // most are, at a start; one query spares reading each
		if b.everything {
			if err := errors.Join(t.ledger.Recount(tx), t.matchLiveTasks(tx)); err != nil {
				return err
			}
			jobs = t.jobs.Background()
			if settled, err = ledger.Settled(tx, runIDs(jobs)); err != nil {
				return err
			}
		}
		slices.SortFunc(jobs, job.ByAge)
		for _, j := range jobs {
			s := j.Snapshot()
			if !settled[runID(j.ID)] {
				if err := t.record(tx, j, s); err != nil {
					return err
				}
			}
			if s.Ended() {
				ended = append(ended, j)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, j := range ended {
		j.MarkRecorded()
	}
	return nil
}

// record brings one command's task and notice up to date.
func (t *Tracker) record(tx *store.Tx, j *job.Job, s job.Snapshot) error {
	if j.Requester != "" {
		return nil
	}
	if j.Run != "" { // in a rebuilt ledger it has no task, and becomes a plain command
		if task, err := ledger.Find(tx, j.Run); err != nil {
			return err
		} else if task != nil {
			return t.recordRun(tx, j, s, *task)
		}
	}
	if s.Ended() && (time.Since(time.UnixMilli(s.Exit.At)) > ledger.Retention || s.NeverStarted()) {
		return t.forgo(tx, j, s)
	}
	if !s.Started() {
		return nil
	}
	task, err := t.ensureTask(tx, j)
	if err != nil || !s.Ended() {
		return err
	}
	if !task.Status.Ended() {
		crashpoint.Reach(crashpoint.ExitRecorded)
		if err := t.finish(tx, j, s, *task); err != nil {
			return err
		}
		tx.OnCommit(func() { crashpoint.Reach(crashpoint.NoticeWritten) })
	}
	if s.EndingRead {
		return t.ledger.Withdraw(tx, ledger.NoticeID(task.ID))
	}
	return nil
}

// forgo is for a command that should have no task: it never started, or its task has been pruned.
// One that is in the ledger all the same is ended.
func (t *Tracker) forgo(tx *store.Tx, j *job.Job, s job.Snapshot) error {
	task, err := ledger.Find(tx, runID(j.ID))
	if task == nil || task.Status.Ended() {
		return err
	}
	return t.finish(tx, j, s, *task)
}

func (t *Tracker) ensureTask(tx *store.Tx, j *job.Job) (*drover.Task, error) {
	if task, err := ledger.Find(tx, runID(j.ID)); task != nil || err != nil {
		return task, err
	}
	crashpoint.Reach(crashpoint.Backgrounded)
	tx.OnCommit(func() { crashpoint.Reach(crashpoint.RowWritten) })
	task := NewTask(j.Record)
	return &task, t.ledger.Add(tx, task)
}

func (t *Tracker) finish(tx *store.Tx, j *job.Job, s job.Snapshot, task drover.Task) error {
	won, err := t.ledger.Advance(tx, task.Status, EndedTask(task, s.Exit))
	if !won || err != nil || s.EndingRead {
		return err
	}
	if text := NoticeText(j, s); text != "" {
		return t.ledger.Post(tx, Notice(task, text), j.Client)
	}
	return nil
}

// matchLiveTasks finds each one's command, and ends those that have neither a keeper nor a folder.
func (t *Tracker) matchLiveTasks(tx *store.Tx) error {
	live, err := ledger.Live(tx)
	for _, task := range live {
		if err != nil || task.Kind != kind || task.Node != "" {
			continue
		}
		if j := t.jobs.Find(task.SourceID); j != nil {
			j.Background() // a full disk or a power cut may have cost it that mark
			continue
		}
		exit := orphanExit()
		if _, err = t.ledger.Advance(tx, task.Status, EndedTask(task, exit)); err == nil {
			err = t.ledger.Post(tx, Notice(task, "Session "+task.SourceID+" "+exit.String()+"."), ledger.Starter{})
		}
	}
	return err
}
