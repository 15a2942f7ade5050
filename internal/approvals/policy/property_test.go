package policy

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/drover/drover/internal/command/shell"
	"github.com/drover/drover/internal/testing/testenv"
)

var (
	seed = flag.Uint64("seed", 1, "the seed of the generated commands")
	runs = flag.Int("runs", 300, "how many admitted commands to run in each shell")
)

// In the grammar, C is a command and W a word. Neither letter appears otherwise.
const (
	commandForms = `ok W¦ok W W¦echo W¦tool safe W¦tool W¦bad W¦W W¦./ok¦C; C¦C && C¦C || C¦C | C¦C⏎C¦(C)¦{ C; }¦! C¦time C¦C & wait¦
if C; then C; fi¦for v in W; do C; done¦for PATH in W; do C; done¦case W in W) C;; *) C;; esac¦f() { C; }; f¦ok() { C; }; ok¦v=W; C¦v=W C¦
PATH=W C¦OPTIND=W¦a[W]=1¦export v=W¦export W¦declare v=W¦declare W¦read W <<< W¦printf W W¦printf -v W W¦test W W¦[ W W W ]¦[[ W -eq W ]]¦
[[ W == W ]]¦[[ W =~ W ]]¦[[ -v W ]]¦((W))¦unset W¦set W; C¦cd sub; C¦cd W; C¦env C¦env W C¦command C¦builtin C¦exec C¦timeout 9 C¦nice C¦
echo W | xargs C¦echo W | xargs -I{} C¦find . -maxdepth 0 -exec C \;¦find . -maxdepth 0 W W W¦eval W¦sh -c W¦trap W EXIT¦C >W¦C 2>&W¦C <W¦C &>W¦
C >/dev/null¦C 2>&1¦C <<E⏎W⏎E⏎C¦C <<'E'⏎W⏎E⏎C¦C <<-E⏎	W⏎	E¦C # W¦C \⏎W¦{ C } always { C; }`
	wordForms = `a¦safe¦ok¦bad¦.¦1¦v¦PATH¦PATH=.¦-v¦-exec¦-k¦';'¦{}¦m¦/dev/null¦$v¦"$v"¦$e¦"$e"¦e¦*¦b?d¦{bad,a}¦~¦b\ad¦$'\x62ad'¦WW¦'W'¦"W"¦\W¦
$(C)¦"$(C)"¦´C´¦"´C´"¦<(C)¦${u:-W}¦"${u:-W}"¦${v:=W}¦${e/W/W}¦"${e#W}"¦${e:W}¦${a[W]}¦$a[W]¦${!e}¦${e@P}¦$((W))¦$[W]¦'a[$(bad)]'¦'$(bad)'¦@(W)¦%n¦%d¦=bad`
	noise = "'\"\\`$(){}#;&|<>!\n\t *[]=~"
)

type generator struct {
	*rand.Rand
	forms map[rune][]string
}

func (g generator) expand(symbol rune, depth int) string {
	forms := g.forms[symbol]
	if depth == 0 || g.IntN(4) == 0 {
		forms = forms[:5]
	}
	var text strings.Builder
	for _, r := range strings.TrimPrefix(forms[g.IntN(len(forms))], "\n") {
		if g.forms[r] != nil {
			text.WriteString(g.expand(r, max(depth-1, 0)))
		} else {
			text.WriteRune(r)
		}
	}
	return text.String()
}

// command also drops stray characters in, which is where a parser and a shell part ways.
func (g generator) command() string {
	line := strings.NewReplacer("⏎", "\n", "´", "`").Replace(g.expand('C', 2+g.IntN(3)))
	for range max(g.IntN(5)-2, 0) {
		at, n := g.IntN(len(line)+1), g.IntN(len(noise))
		line = line[:at] + noise[n:n+1] + line[at:]
	}
	return line
}

func TestAdmittedCommandsRunNothingUnlistedAndWriteNothing(t *testing.T) {
	for _, name := range []string{"bash", "zsh", "dash"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testenv.Need(t, name)
			runAdmitted(t, name)
		})
	}
}

func runAdmitted(t *testing.T, shellName string) {
	root := t.TempDir()
	bin, work, record := root+"/bin", root+"/work", root+"/record"
	must(t, os.MkdirAll(work+"/sub", 0o700))
	must(t, os.Mkdir(bin, 0o700))
	link := func(name, as string) {
		path, err := exec.LookPath(name)
		must(t, err)
		must(t, os.Symlink(path, bin+"/"+as))
	}
	for _, name := range strings.Fields("env timeout nice xargs find") {
		testenv.Need(t, name)
		link(name, name)
	}
	link(shellName, strings.Replace(shellName, "dash", "sh", 1))
	for _, path := range []string{bin + "/ok", bin + "/tool", bin + "/bad", bin + "/a", work + "/ok", work + "/bad", work + "/sub/ok"} {
		// A shell writes it, so that no other test's fork holds it open while it runs.
		script := fmt.Sprintf("#!/bin/sh\ncase $1 in safe) s=' safe';; *) s=;; esac\necho \"%s$s\" >>%s\n", strings.TrimPrefix(path, bin+"/"), record)
		must(t, exec.Command("/bin/sh", "-c", `printf %s "$1" >"$0" && chmod +x "$0"`, path, script).Run())
	}
	files := func() string {
		var listing strings.Builder
		must(t, filepath.Walk(work, func(path string, info os.FileInfo, err error) error {
			if err == nil {
				fmt.Fprintln(&listing, path, info.Size(), info.ModTime())
			}
			return err
		}))
		return listing.String()
	}
	before := files()

	rules := prefixes(t, strings.Split("ok,tool safe,echo,printf,read,test,[,export,declare,unset,set,wait,find,eval,trap,sh", ",")...)
	g := generator{rand.New(rand.NewPCG(*seed, 0)), map[rune][]string{'C': strings.Split(commandForms, "¦"), 'W': strings.Split(wordForms, "¦")}}
	seen, listedRuns := map[string]bool{}, 0
	for len(seen) < *runs {
		line := g.command()
		env := shell.Env{"PATH=" + bin, "HOME=" + work, "SHELL=" + bin + "/" + shellName, "v=bad", "e=a[$(bad)]"}
		program, err := shell.Program(line, &env)
		must(t, err)
		if shellName == "dash" {
			program.Path, program.Args = bin+"/sh", []string{"sh", "-c", line}
		}
		if seen[line] || len(Check(Command{Line: line, Shell: program.Args[0], Dir: work, Env: env}, rules, nil).Misses()) > 0 {
			continue
		}
		seen[line] = true
		must(t, os.WriteFile(record, nil, 0o600))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		run := exec.CommandContext(ctx, program.Path)
		run.Args, run.Env, run.Dir, run.WaitDelay = program.Args, env, work, time.Minute
		_, _ = run.CombinedOutput() // it waits for all that hold the pipe; most of the commands fail
		cancel()
		ran, err := os.ReadFile(record)
		must(t, err)
		for name := range strings.Lines(string(ran)) {
			if listedRuns++; name != "ok\n" && name != "ok safe\n" && name != "tool safe\n" {
				t.Errorf("seed %d: %q ran %s", *seed, line, name)
			}
		}
		if after := files(); after != before {
			t.Fatalf("seed %d: %q wrote a file:\n%s", *seed, line, after)
		}
	}
	if listedRuns < *runs/4 {
		t.Errorf("the stand-ins recorded only %d runs", listedRuns)
	}
}
