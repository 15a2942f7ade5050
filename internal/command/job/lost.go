package job

import (
	"slices"
	"syscall"
	"time"

	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/keeper/spool"
	"github.com/drover/drover/internal/sys/proctree"
)

// keeperGone settles a job from its folder. justNow says that the keeper was
// alive a moment ago, so that the shell's pid cannot have been reused yet.
func (j *Job) keeperGone(justNow bool) {
	last := j.Snapshot().State
	if last.Done() {
		return
	}
	state, err := jobdir.ReadState(j.dir)
	if err == nil && state.Done() {
		j.update(state)
		return
	}
	if last.Shell.PID != 0 && (last.Exit != nil || state.Exit == nil) {
		state = last
	}

	detail := "the machine was restarted"
	if j.Boot == j.manager.boot {
		detail = "its keeper was killed; detached processes may remain"
		endSurvivors(state, justNow)
	}
	now := time.Now().UnixMilli()
	if state.Exit == nil {
		state.Exit = &jobdir.Exit{Reason: jobdir.Lost, Detail: detail, At: now}
		j.manager.log.Warn("a command is lost", "id", j.ID, "cause", detail)
	}
	if extent, err := spool.Measure(j.dir); err == nil {
		state.Log = extent
	}
	if extent, err := spool.Measure(jobdir.StreamDir(j.dir)); err == nil && j.Agent {
		state.Stream = extent
	}
	state.DoneAt, state.StdinOpen, state.Lingering = now, false, nil
	if err := jobdir.Store(j.dir, jobdir.StateFile, state); err != nil {
		j.manager.log.Warn("cannot store a lost command's ending", "id", j.ID, "error", err)
	}
	j.update(state)
}

// endSurvivors ends the processes that can still be identified as the command's.
func endSurvivors(state jobdir.State, justNow bool) {
	known := []proctree.ID{state.Shell}
	for _, process := range state.Lingering {
		known = append(known, process.ID)
	}
	session := 0
	if justNow && state.Exit == nil {
		session = state.Shell.PID
	}
	const rounds, grace = 5, 500 * time.Millisecond
	sig := syscall.SIGTERM
	for round := 0; round < rounds && (session != 0 || slices.ContainsFunc(known, proctree.ID.Alive)); round++ {
		survivors, _ := proctree.Survivors(known, session) // the ending says that some may remain
		if len(survivors) == 0 {
			return
		}
		known = known[:0]
		for _, process := range survivors {
			known = append(known, process.ID)
			_ = process.Signal(sig)
		}
		// They are not our children, so their end is no event.
		for deadline := time.Now().Add(grace); slices.ContainsFunc(known, proctree.ID.Alive) && time.Now().Before(deadline); {
			time.Sleep(5 * time.Millisecond)
		}
		sig = syscall.SIGKILL
	}
}
