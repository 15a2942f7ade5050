package policy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func prefixes(t testing.TB, texts ...string) (rules []Rule) {
	for _, text := range texts {
		rule, err := Prefix(text)
		must(t, err)
		rules = append(rules, rule)
	}
	return rules
}

// scene has the programs bin/{ls,git,touch,bash}, work/ls and work/run, and bin/mysh, a link to bash.
func scene(t testing.TB) Command {
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for _, name := range strings.Fields("bin/ls bin/git bin/touch bin/bash work/ls work/run") {
		must(t, os.MkdirAll(filepath.Dir(root+"/"+name), 0o700))
		must(t, os.WriteFile(root+"/"+name, nil, 0o700))
	}
	must(t, os.Symlink("bash", root+"/bin/mysh"))
	return Command{Shell: "bash", Dir: root + "/work", Workspace: root + "/work", Env: []string{"PATH=" + root + "/bin", "HOME=" + root}}
}

func (c Command) with(line string) Command {
	c.Line = strings.ReplaceAll(line, "⏎", "\n")
	return c
}

func expect(t *testing.T, c Command, rules []Rule, allowed bool, lines string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(strings.ReplaceAll(lines, "´", "`"))) {
		if verdict := Check(c.with(strings.TrimSpace(line)), rules, nil); (len(verdict.Misses()) == 0) != allowed {
			t.Errorf("%s: allowed should be %v for %s%+v", c.Shell, allowed, line, verdict)
		}
	}
}

func usual(t testing.TB) []Rule {
	return prefixes(t, "ls", "head", "echo", "cat", "git status", "printf", "read", "test", "[", "export", "declare", "set",
		"find", "bash", "mysh", "eval", "source", "trap", "watch", "./run", "sudo systemctl restart app", "wait", "unset")
}

func TestEverydayCommandsAreAdmitted(t *testing.T) {
	expect(t, scene(t), usual(t), true, `
		cd . && ls 2>&1 | head -1
		ls >/dev/null 2>/dev/null; ls &>/dev/null; echo a >&2; echo a >/dev/stderr
		git status --short "$X" *.go
		'git' st\atus
		echo "$(ls)" ´ls -l´ <(ls) $((1 + 2 * 3)) ${X:-a} ${X%.go} ${#X} "${X:1:2}" ${X:-"a b"}
		(ls; { ls; }) & wait
		if ls; then ls; elif ls; then ls; else ls; fi
		for f in *.go; do head "$f"; done
		ls | while IFS= read -r line; do echo "$line"; done
		case $X in a|b) ls;; *) echo;; esac
		f() { ls "$@"; }; f -l
		cat <<EOF⏎$(ls) $HOME \$(touch m)⏎EOF
		cat <<'EOF'⏎$(touch m)⏎EOF
		echo "$(cat <<'EOF'⏎it's (fine)⏎EOF⏎)"
		cat <<-EOF⏎	a⏎	EOF
		cat <<< "$X" < file
		FOO=1 NODE_ENV=test ls; X=1; export Y="$X"
		env FOO=1 timeout -k 1 5 nice -n 5 stdbuf -oL nohup git status
		ls | xargs -0 -n1 head; ls | xargs -I{} head {}
		time command ls; exec ls
		find . -name '*.go' -exec head -1 {} \;
		set -euo pipefail; [ -f "$X" ] && [ "$X" = "$Y" ] && [[ $X == a* && $? -eq 0 ]]
		printf '%s %5d\n' "$X" 1
		ls \⏎ -l # touch m
		echo 'a; touch m' "a > b" \$X
		./run a
		bash -e script.sh
		sudo systemctl restart app`)
}

func TestWhatCannotBeKnownMisses(t *testing.T) {
	expect(t, scene(t), usual(t), false, `
		ls; touch m
		touch m | ls
		ls⏎touch m
		echo "$(touch m)"
		echo ´touch m´
		cat <(touch m)
		cat <<EOF⏎$(touch m)⏎EOF
		cat <<E'O'F⏎a⏎EOF
		echo $(cat <<EOF⏎EOF)⏎touch m⏎EOF⏎)
		f() { touch m; }
		f() { f | f; }; f
		ls() { echo; }; ls
		command_not_found_handle() { ls; }
		ls (
		git push
		git $X
		git stat*
		git -c a=b status
		$X m
		l? m
		{ls,m}
		$'\x6cs'
		./ls
		cd sub; ./run
		for i in 1 2; do ./run; cd sub; done
		eval ls
		source f
		trap ls EXIT
		command eval ls
		builtin eval ls
		bash -c ls
		bash -ec ls
		mysh -c ls
		echo ls | bash
		bash /dev/stdin
		bash <(echo ls)
		env touch m
		env -S 'touch m'
		env -i ls
		env -C / ./run
		env PATH=. ls
		env $X ls
		./env ls
		timeout $X ls
		timeout 1 env touch m
		xargs touch
		xargs env
		xargs git
		xargs -I ls ls
		xargs find
		sudo ls
		sudo systemctl stop app
		watch touch m
		find . -exec touch {} +
		find . -exec ls {} + -exec touch {} +
		find . -exec {} \;
		find . -execdir ./run \;
		find . -delete
		find . $X
		exec -a x ls
		command -p ls
		ls > m
		ls >> m
		ls 2> m
		ls >| m
		ls &> m
		ls >& m
		ls <> m
		> m
		{ ls; } > m
		ls > /dev/null$X
		ls 1<m >/dev/stdout
		ls {PATH}>/dev/null
		cat < /dev/tcp/localhost/1
		PATH=. ls
		PATH+=:.; ls
		LD_PRELOAD=x ls
		npm_config_script_shell=x ls
		export BASH_ENV=x
		export "PATH=."
		\export PATH=.
		unset PATH
		declare -n r=PATH
		declare X=$Y
		for PATH in .; do ls; done
		echo ${PATH:=.}
		read PATH
		read 'a[$(touch m)]'
		printf -v PATH .
		printf %n PATH
		printf "$X"
		wait -p PATH
		set -k
		OPTIND=$X
		a[$X]=1
		echo $((X))
		((PATH=1))
		echo $[X]
		echo ${a[X]}
		echo ${a:X}
		echo ${!X}
		echo ${X@P}
		[[ $X -eq 1 ]]
		[[ -v $X ]]
		test -v 'a[$(touch m)]'
		test "$X" "$Y"
		test $X
		let X
		echo "${X:-'$(touch m)'}"
		echo ${X:-<(touch m)}
		echo @($(touch m))
		echo $"a"
		echo "$\⏎(touch m)"
		ls # \⏎touch m
		coproc ls`)
	for _, line := range []string{"ls\r", strings.Repeat("(", maxBytes), strings.Repeat("ls;", maxParts+1), "echo " + strings.Repeat("a", maxBytes)} {
		if len(Check(scene(t).with(line), usual(t), nil).Misses()) == 0 {
			t.Errorf("%.20q is admitted", line)
		}
	}
}

func TestOtherShells(t *testing.T) {
	c := scene(t)
	for _, c.Shell = range []string{"zsh", "sh"} {
		expect(t, c, usual(t), true, `cd . && FOO=1 ls "$HOME" $(ls) *.go 2>&1 | head -1`)
	}
	expect(t, c, usual(t), false, `
		ls &>/dev/null touch m
		[[ a > m ]]
		echo $'\'; touch m #'`)
	c.Shell = "zsh"
	expect(t, c, usual(t), false, `
		ls *(e:'touch m':)
		echo ${(e)X}
		echo $~X
		echo "$a[X]"
		=ls
		path=. ls
		{ ls } always { touch m; }
		printf %d X
		< file`)
}

func TestEnvironment(t *testing.T) {
	c := scene(t)
	for name, allowed := range map[string]bool{
		"CI": true, "RUST_LOG": true, "PATH": false, "GIT_SSH_COMMAND": false, "NODE_OPTIONS": false, "BASH_FUNC_ls%%": false, "SHELL": false,
	} {
		c.Added = []string{name}
		expect(t, c, usual(t), allowed, "ls")
	}
	c = scene(t)
	path := c.Env.Get("PATH")
	for _, first := range []string{".:", ":"} {
		c.Env.Set("PATH", first+path)
		expect(t, c, usual(t), false, "ls\ncd sub && git status")
		expect(t, c, usual(t), true, "git status")
	}
	c.Env.Set("PATH", path+":.")
	expect(t, c, usual(t), true, "cd sub && ls")
	c.Env.Set("BASH_FUNC_ls%%", "() { touch m; }")
	expect(t, c, usual(t), false, "ls")
}

func TestPatterns(t *testing.T) {
	c := scene(t)
	git, err := Pattern("~/bin/g*", `^(log|diff)( |$)`)
	must(t, err)
	work, err := Pattern(c.Dir+"/**", "")
	must(t, err)
	expect(t, c, []Rule{git, work}, true, "git log -1\n~/bin/git diff\n./run $X\n../work/ls")
	expect(t, c, []Rule{git, work}, false, "git push\ngit log $X\nls\n./../bin/touch m\n"+c.Dir+"/../bin/touch m")
	for _, text := range []string{"", "git *", "ls; rm", "$X"} {
		if _, err := Prefix(text); err == nil {
			t.Errorf("%q is taken for a rule", text)
		}
	}
}

func TestSavedRulesAreExact(t *testing.T) {
	c, rules := scene(t), prefixes(t, "echo")
	saved := Check(c.with("echo; touch 'a b'; timeout 1 git gc; ./run"), rules, nil).Saves()
	if len(saved) != 3 || !slices.Equal(saved[0].Argv, []string{"touch", "a b"}) {
		t.Fatalf("it saves %q", saved)
	}
	for line, allowed := range map[string]bool{
		`touch "a b"`: true, "timeout 1 git gc": true, "./run": true,
		"touch a b": false, "touch 'a b' c": false, "touch": false, "touch 'a b' > m": false, "PATH=. touch 'a b'": false, "git gc": false,
	} {
		if verdict := Check(c.with(line), rules, saved); (len(verdict.Misses()) == 0) != allowed {
			t.Errorf("%s: %+v", line, verdict)
		}
	}
	c.Dir += "/.."
	if len(Check(c.with("./run"), rules, saved).Misses()) == 0 {
		t.Error("the rule admits another folder's program")
	}
	for _, line := range []string{"touch $X", "touch *", "touch a > m", "echo a | sh", "echo a | python3", "xargs touch", "eval a", "env ./run"} {
		if saves := Check(c.with(line), rules, nil).Saves(); saves != nil {
			t.Errorf("%s saves %q", line, saves)
		}
	}
}

func TestInside(t *testing.T) {
	c := scene(t)
	must(t, os.Symlink("../bin", c.Dir+"/out"))
	must(t, os.Symlink("/nowhere", c.Dir+"/dangling"))
	for path, want := range map[string]bool{
		"": true, "run": true, c.Dir + "/new/file": true,
		"../bin/ls": false, "out/ls": false, "out/new": false, "dangling": false, c.Dir + "2": false, "~/x": false, "/": false,
	} {
		if Inside(c.Dir, path) != want {
			t.Errorf("Inside(%q) should be %v", path, want)
		}
	}
}

func BenchmarkCheck(b *testing.B) {
	c, rules := scene(b).with(`cd src && FOO=1 git status --short 2>&1 | head -20 && echo "$(ls)"`), usual(b)
	c.Env = os.Environ()
	for b.Loop() {
		if len(Check(c, rules, nil).Misses()) > 0 {
			b.Fatal("it misses")
		}
	}
}
