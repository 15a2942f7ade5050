package sandbox

import (
	"strings"
	"testing"
)

// keeps wants no way to fill, remove or replace each file.
func (s *site) keeps(files ...string) {
	s.t.Helper()
	for _, file := range files {
		s.denies(`echo x >` + file + ` || rm ` + file + ` || { echo x >spare; mv spare ` + file + `; }`)
	}
}

func TestACommandCannotRedirectGitsConfiguration(t *testing.T) {
	s := newRepository(t)
	s.host(`git config include.path ../shared.gitconfig; touch shared.gitconfig`)
	s.keeps(".git/commondir", ".git/config.worktree", "shared.gitconfig")
	s.allows(commit, `git checkout -qb side && git branch old && git branch -qD old && git gc -q`)

	s.host(commit + `; git config a.b c; git worktree add -q ~/tree; git clone -q . ~/copy; git fsck; git gc -q
		git sparse-checkout set part; git sparse-checkout disable; cd ~/tree; ` + commit)
	if got := s.host(`git rev-parse --show-toplevel; git config a.b`); got != s.work+"\nc\n" {
		t.Errorf("git outside says %q", got)
	}
}

func TestACommonDirThatLeadsElsewhereIsRefused(t *testing.T) {
	s := newRepository(t)
	s.host(`cp -r .git planted; echo ../planted >.git/commondir`)
	s.refuses("from another folder")
}

func TestWorktreesAndSubmodulesInTheWorkspaceCannotBeRedirected(t *testing.T) {
	s := newRepository(t)
	s.host(`git clone -q . ~/lib; git clone -q ~/lib embedded; git config --global protocol.file.allow always
		git submodule -q add ~/lib deps/lib; git submodule -q add ~/lib embedded; git commit -qm modules
		git worktree add -q trees/one; git -C trees/one submodule -q update --init deps/lib`)
	s.keeps("deps/lib/.git", ".git/modules/deps/lib/commondir", ".git/modules/deps/lib/config.worktree",
		"embedded/.git/config", "embedded/.git/commondir",
		"trees/one/.git", ".git/worktrees/one/gitdir", ".git/worktrees/one/config.worktree",
		"trees/one/deps/lib/.git", ".git/worktrees/one/modules/deps/lib/config")
	s.denies(`mv deps/lib deps/old || mv trees trees.old || mv .git/modules .git/old`)
	everywhere := `set -e; for tree in deps/lib embedded trees/one .; do (cd $tree; ` + commit + `); done`
	s.allows(everywhere)
	s.host(everywhere)
	if got := s.host(`git status --short`); !strings.Contains(got, " M deps/lib") {
		t.Errorf("git outside does not see the submodule's commits:\n%s", got)
	}
	s.host(`git submodule -q update --checkout; git submodule -q deinit -f deps/lib; git submodule -q update --init`)
}

func TestABareRepositoryStaysBare(t *testing.T) {
	s := newRepository(t)
	s.host(`git clone -q --bare . ~/layout/.bare; cd ~/layout; echo gitdir: .bare >.git; git worktree add -q tree`)
	top := s.user + "/layout"
	s.work = top + "/tree"
	for _, workspace := range []string{s.work, top} {
		s.rights.Workspace = workspace
		s.commitsButPlantsNothing(top + "/.bare")
		s.keeps(top+"/.bare/commondir", ".git")
	}
	if got := s.host(`git -C .. rev-parse --is-bare-repository`); got != "true\n" {
		t.Errorf("whether it is bare: %s", got)
	}
}

func TestASeparateGitFolderInTheWorkspaceIsGuarded(t *testing.T) {
	s := newRepository(t)
	s.host(`git init -q --separate-git-dir store`)
	s.commitsButPlantsNothing(s.work + "/store")
	s.keeps(".git", "store/commondir")
}
