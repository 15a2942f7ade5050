package e2e

import (
	"testing"

	"github.com/drover/drover/internal/testing/testenv"
)

// newRepository has a person's editors, which would never return, in every place that git looks.
// Its branches main and side each have a commit of their own, and side is checked out.
func newRepository(t *testing.T) *box {
	t.Helper()
	testenv.Need(t, "git")
	b := newBox(t)
	for _, name := range []string{"EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"} {
		b.env = append(b.env, name+"=sleep 600 #")
	}
	b.writeAtHome(".gitconfig", "[user]\nname = a\nemail = a@example.com\n"+
		"[core]\neditor = \"sleep 600 #\"\n[sequence]\neditor = \"sleep 600 #\"\n")
	b.writeAtHome("choose", `echo chosen >"$1"`)
	r := b.cli("exec", `git init -qb main . && echo 0 >f && git add f && git commit -qm zero && git branch side &&
		echo m >f && git commit -qam main && git checkout -q side && echo s >f && git commit -qam side`)
	equal(t, "the output of the set-up", r.stdout+r.stderr, "")
	return b
}

func TestGitFinishesWithThePreparedMessageOrTheChosenEditor(t *testing.T) {
	const resolve = "; echo both >f; git add f; "
	m := newRepository(t).mcp()
	m.exec("git tag start")
	for _, c := range []struct{ command, subject string }{
		{"git rebase main" + resolve + "git rebase --continue", "side"},
		{"git merge main" + resolve + "git merge --continue", "Merge branch 'main' into side"},
		{"git cherry-pick main" + resolve + "git cherry-pick --continue", "main"},
		{"git pull --no-rebase --edit -X ours . main", "Merge branch 'main' into side"},
		{"git revert --edit HEAD", `Revert "side"`},
		{"git commit --amend -v", "side"},
		{"echo x >f; git commit -a --squash HEAD && git rebase -i --autosquash HEAD~2", "side"},
		{"EDITOR='sh ~/choose' git commit --amend", "chosen"},
		{"env VISUAL='sh ~/choose' git commit --amend", "chosen"},
		{"GIT_EDITOR='sh ~/choose' git commit --amend", "chosen"},
		{"git -c core.editor='sh ~/choose' commit --amend", "chosen"},
		{"GIT_SEQUENCE_EDITOR='echo noop >' git rebase -i HEAD~", "zero"},
		{"git -c sequence.editor='echo noop >' rebase -i HEAD~", "zero"},
		{"GIT_EDITOR='echo noop >' git rebase -i HEAD~", "zero"},
		{"git config core.editor 'sh ~/choose' && git commit --amend", "chosen"},
	} {
		r := m.exec(c.command, obj{"yieldMs": 60_000})
		if r.code() != 0 {
			t.Errorf("%s: %s", c.command, r.Text)
		}
		equal(t, c.command, m.exec("git log -1 --format=%s; git reset -q --hard start").Aggregated, c.subject+"\n")
	}
}

func TestWhatNeedsAnEditorFailsAndSaysSo(t *testing.T) {
	m := newRepository(t).mcp()
	for _, command := range []string{
		"git commit --allow-empty", "echo x >g; git add g; git commit -v", "git reset -q --hard; git tag -a v1",
		"git notes add", "git rebase -i HEAD~",
		"GIT_SEQUENCE_EDITOR='perl -pi -e s/^pick/reword/' git rebase -i HEAD~",
	} {
		r := m.exec(command, obj{"yieldMs": 60_000})
		if r.code() == 0 {
			t.Errorf("%s succeeded: %s", command, r.Text)
		}
		contains(t, r.Aggregated, "an editor needs a terminal")
	}
	for _, command := range []string{"${VISUAL:-$EDITOR} f", `sh -c "$EDITOR f"`} {
		contains(t, m.exec(command+" || echo failed").Aggregated, "needs-a-terminal", "failed")
	}
	equal(t, "the editor on a terminal", m.exec("echo $GIT_EDITOR", obj{"pty": true}).Aggregated, "sleep 600 #\n")
}
