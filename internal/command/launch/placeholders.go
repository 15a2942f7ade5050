package launch

import (
	"context"
	"sync"

	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/command/sandbox"
	"github.com/drover/drover/internal/sys/home"
)

// placeholders is held for reading from the making of a command's placeholders until that command is listed.
var placeholders sync.RWMutex

// RemovePlaceholders removes the sandbox's placeholders that no running command needs.
func RemovePlaceholders(state home.Dir, jobs *job.Manager) {
	placeholders.Lock()
	defer placeholders.Unlock()
	var inUse []string
	for _, j := range jobs.Unfinished() {
		inUse = append(inUse, j.Rights.Protected...)
	}
	sandbox.RemovePlaceholders(state, inUse)
}

// removePlaceholdersAfter waits for a command, if it was started, and all that it has left running.
func removePlaceholdersAfter(ctx context.Context, j *job.Job, state home.Dir, jobs *job.Manager) {
	if j != nil {
		_, _ = j.Await(ctx, job.Snapshot.Done) // if it still runs, its own stay
	}
	RemovePlaceholders(state, jobs)
}
