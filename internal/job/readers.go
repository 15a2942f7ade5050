package job

import (
	"maps"
	"os"
	"time"

	"github.com/drover/drover/internal/jobdir"
	"github.com/drover/drover/internal/keeper/protocol"
)

// maxReaders bounds the poll positions of one job. Past it, one that is not the
// owner's starts again from the beginning.
const maxReaders = 256

// Polled returns the offset of the first byte that a session has not drained.
func (j *Job) Polled(session string) int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	if offset, ok := j.drained[session]; ok {
		return offset
	}
	return j.marks.Polled[session]
}

// Drain gives read the output that a session has not drained; read returns the
// offset that it got to. That output goes to no other poll of the session while
// the reply is in flight. answered, which is nil if nothing was read, must be
// told whether the reply arrived: if not, the output is offered again.
func (j *Job) Drain(session string, read func(s Snapshot, from int64) (int64, error)) (answered func(delivered bool), err error) {
	j.drainMu.Lock()
	defer j.drainMu.Unlock()
	s := j.Snapshot()
	from := min(j.Polled(session), s.Log.Size) // a power cut can shorten a log
	next, err := read(s, from)
	if err != nil || next == from {
		return nil, err
	}
	j.setDrained(session, next)
	return func(delivered bool) {
		if delivered {
			j.mark(func(marks *jobdir.Marks) {
				marks.Polled = with(marks.Polled, j.Session, session, max(next, marks.Polled[session]))
			})
			return
		}
		j.drainMu.Lock()
		defer j.drainMu.Unlock()
		j.setDrained(session, min(from, j.Polled(session)))
	}, nil
}

func (j *Job) setDrained(session string, offset int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.drained = with(j.drained, j.Session, session, offset)
}

// with returns a copy of what is known of each reader, with a new value for one.
func with[T any](readers map[string]T, owner, session string, value T) map[string]T {
	updated := map[string]T{}
	maps.Copy(updated, readers)
	updated[session] = value
	for other := range updated {
		if len(updated) > maxReaders && other != session && other != owner {
			delete(updated, other)
		}
	}
	return updated
}

// KnowsPrompt reports whether a session's wait has already ended at this prompt.
func (j *Job) KnowsPrompt(session string, prompt protocol.Prompt) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	last, told := j.prompts[session]
	return told && last == prompt
}

// NotePrompt records that a session's wait has ended at this prompt.
func (j *Job) NotePrompt(session string, prompt protocol.Prompt) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.prompts = with(j.prompts, j.Session, session, prompt)
}

// EndingUnread reports whether the job has ended and no reader has been told.
func (j *Job) EndingUnread() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.state.Exit != nil && !j.marks.EndingRead
}

// MarkEndingRead says that the owner knows of the ending. The job then expires in the usual time, and is due no notice.
func (j *Job) MarkEndingRead() {
	if j.Snapshot().EndingRead {
		return
	}
	j.mark(func(marks *jobdir.Marks) { marks.EndingRead, j.readAt = true, time.Now() })
	if j.Snapshot().Background {
		j.manager.onChange(j)
	}
}

// mark changes the marks and stores them. If the disk refuses, they hold in
// memory, and the sweeper tries again.
func (j *Job) mark(change func(*jobdir.Marks)) {
	j.storeMu.Lock()
	defer j.storeMu.Unlock()
	j.mu.Lock()
	before := j.storedBytes()
	change(&j.marks)
	j.manager.noteLogBytes(j.storedBytes() - before)
	marks, forgotten := j.marks, j.forgotten
	j.mu.Unlock()
	if forgotten {
		return
	}
	err := jobdir.Store(j.dir, jobdir.MarksFile, marks)
	j.mu.Lock()
	defer j.mu.Unlock()
	if err != nil && !j.unsaved && !os.IsNotExist(err) {
		j.manager.log.Warn("cannot store a command's marks", "id", j.ID, "error", err)
	}
	j.unsaved = err != nil
}
