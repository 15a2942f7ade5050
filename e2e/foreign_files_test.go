package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover/drover"
)

// plant writes a user's file, and the folders above it.
func plant(t *testing.T, path string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(`{"mine": true}`), 0o644))
}

// inventory lists the paths and modes of all in a folder.
func inventory(t *testing.T, root string) string {
	t.Helper()
	var lines []string
	must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			lines = append(lines, path+" "+info.Mode().String())
		}
		return err
	}))
	return strings.Join(lines, "\n")
}

func TestAProjectIsRefusedAsAHomeAndLeftAsItWas(t *testing.T) {
	b := newBox(t)
	plant(t, filepath.Join(b.work, "jobs/nightly/run.py"))
	must(t, os.Chmod(b.work, 0o755))
	before := inventory(t, b.work)
	for _, command := range []string{"exec true", "serve", "serve --detach", "restart"} {
		refused := b.cli(strings.Fields("--home . " + command)...)
		contains(t, refused.stderr, `files that are not drover's, such as "jobs"`)
		equal(t, command+" succeeded", refused.code == 0, false)
	}
	equal(t, "the project", inventory(t, b.work), before)
}

func TestOtherPeoplesFilesInAHomeAreNeverDeleted(t *testing.T) {
	b := newLedgerBox(t)
	id := b.leaveNotice("echo done; exit 1")
	b.stopDaemon()
	b.awaitNoKeepers()
	mine := []string{
		"notes.txt", "jobs/README", "jobs/nightly/run.py", "jobs/production/run.py", "jobs/production/out-1-2",
		"jobs/deployment/state.json", "jobs/migrations/job.json", "jobs/" + id + "/notes.txt",
		"keepers/2027-01-05.txt", "keepers/4194305-1.spare/notes.txt", "../work/out-0-0", "../work/marks.json",
	}
	for _, name := range mine {
		plant(t, filepath.Join(b.home, name))
	}
	must(t, os.Symlink(b.work, b.dir().Job("linkedaway")))
	must(t, os.Symlink(b.work, filepath.Join(b.dir().Job(id), "stream")))

	must(t, b.ask(b.as(testSession), "process", obj{"action": "remove", "sessionId": id}, nil))
	eventually(t, "the command's own files to go", func() bool {
		_, err := os.Stat(filepath.Join(b.dir().Job(id), "marks.json"))
		return err != nil
	})
	b.stopDaemon()
	equal(t, "a command's exit code", b.cli("exec", "true").code, 0)
	for _, name := range append(mine, "jobs/linkedaway") {
		if _, err := os.Lstat(filepath.Join(b.home, name)); err != nil {
			t.Error(err)
		}
	}
}

func TestADatabaseThatIsDeletedUnderTheDaemonIsReplacedAtOnce(t *testing.T) {
	b := newLedgerBox(t)
	hold, release := b.hold()
	defer release()
	id := b.spawn(testSession, hold)
	equal(t, "the task", b.task(id).Status, drover.TaskRunning)
	for _, suffix := range []string{"", "-wal", "-shm"} {
		must(t, os.Remove(b.dir().Database()+suffix))
	}
	equal(t, "the add's exit code", b.cli("cron", "add", "--at", "3h", "--text", "walnut").code, 0)
	contains(t, b.cli("status").stderr, "was deleted, moved or replaced")
	equal(t, "the rebuilt task", b.task(id).Status, drover.TaskRunning)
	b.crash()
	contains(t, b.cli("cron").stdout, "walnut")
}
