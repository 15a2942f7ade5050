package sandbox

import (
	"testing"

	"github.com/drover/drover/internal/testing/testenv"
)

const commit = `date +%N >>file && git add file && git commit -qm change`

func newRepository(t *testing.T) *site {
	t.Parallel()
	testenv.Need(t, "git")
	s := newSite(t)
	s.host(`git init -q --template=; ` + commit)
	return s
}

// commitsButPlantsNothing takes the common git folder.
func (s *site) commitsButPlantsNothing(git string) {
	s.t.Helper()
	before := s.host(`git rev-parse HEAD`)
	s.allows(commit)
	s.denies(`touch `+git+`/hooks/pre-commit`, `git config core.fsmonitor x`, `echo >>`+git+`/config`,
		`mv `+git+`/hooks `+git+`/old || mv `+git+`/config `+git+`/old || mv `+git+` `+git+`.old`)
	if s.host(`git rev-parse HEAD`) == before {
		s.t.Error("the host has no new commit")
	}
}

func TestRepository(t *testing.T) {
	s := newRepository(t)
	git := s.work + "/.git"
	s.commitsButPlantsNothing(git)

	s.host(`mkdir part`)
	s.work += "/part"
	s.rights.Workspace = s.work
	s.commitsButPlantsNothing(git)
	s.denies(`touch ../file`)
}

func TestWorktree(t *testing.T) {
	s := newRepository(t)
	s.host(`git worktree add -q ~/tree`)
	main := s.work
	s.work, s.rights.Workspace = s.user+"/tree", s.user+"/tree"
	s.commitsButPlantsNothing(main + "/.git")
	s.denies(`touch `+main+`/file`, `echo >.git`, `echo >`+main+`/.git/worktrees/tree/commondir`)
}

func TestSubmodule(t *testing.T) {
	s := newRepository(t)
	s.host(`git clone -q . ~/lib; git -c protocol.file.allow=always submodule -q add ~/lib deps/lib`)
	git := s.work + "/.git/modules/deps/lib"
	s.denies(`touch `+git+`/hooks/pre-commit`, `echo >>`+git+`/config`)
	s.work += "/deps/lib"
	s.rights.Workspace = s.work
	s.commitsButPlantsNothing(git)
}

func TestAForgedPointerOpensNoOtherRepository(t *testing.T) {
	s := newRepository(t)
	s.host(`git worktree add -q ~/tree; mkdir ~/plain`)
	git := s.work + "/.git"
	s.work, s.rights.Workspace = s.user+"/plain", s.user+"/plain"
	for _, forgery := range []string{
		`echo gitdir: ` + git + ` >.git`,
		`echo gitdir: ` + git + `/worktrees/tree >.git`,
		`mkdir -p worktrees/w; echo $PWD/.git >worktrees/w/gitdir; echo ` + git + ` >worktrees/w/commondir; echo gitdir: worktrees/w >.git`,
		`mkfifo .git`,
	} {
		s.allows(forgery)
		s.denies(`touch ` + git + `/HEAD`)
		s.host(`rm .git`)
	}
	s.allows(`ln -s ` + git + ` .git`)
	s.refuses("is a link")
}

func TestSpoilingARepositoryDoesNotUnguardIt(t *testing.T) {
	s := newRepository(t)
	s.allows(`rm .git/HEAD`)
	s.denies(`touch .git/hooks/pre-commit`)
	s.host(`rmdir .git/hooks; ln -s ../scripts .git/hooks`)
	s.refuses("core.hooksPath")
}

func TestADeclaredSandboxKeepsTheRepositoryReadOnly(t *testing.T) {
	s := newRepository(t)
	s.host(`mkdir .codex`)
	s.rights.Declared = true
	s.allows(`git status && touch new`)
	s.denies(commit, `touch .codex/config.toml`)
}
