// Command bench measures drover against a bare spawn of the shell, and if asked
// against Codex. It needs Linux, and prints a Markdown table of medians.
//
//	go run ./internal/testing/bench [-runs 5] [-only REGEXP] [-codex PATH] [-scale]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"

	"github.com/drover/drover/internal/sys/proctree"
)

var (
	runs         = flag.Int("runs", 5, "how often each workload runs")
	only         = flag.String("only", "", "run only the workloads whose names match this `regexp`")
	droverBinary = flag.String("drover", "", "the `binary` to measure (default: a build of this checkout)")
	codexBinary  = flag.String("codex", "", "also measure this Codex `binary`, the native one and not its npm launcher")
	atScale      = flag.Bool("scale", false, "run the workloads of scale instead, on drover alone")
)

// workload measures one thing on a system of its own.
type workload struct {
	name    string
	measure func(*trial) error
}

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	chosen, err := regexp.Compile(*only)
	if err != nil {
		return fmt.Errorf("-only: %w", err)
	}
	if !proctree.BecomeSubreaper() { // so that a system's processes are this one's descendants
		return errors.New("this needs Linux")
	}
	root, err := os.MkdirTemp("", "bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root) //nolint:errcheck // it is temporary
	if *droverBinary == "" {
		if *droverBinary, err = build(root); err != nil {
			return err
		}
	}
	kinds := []kind{{"drover", startDrover}}
	workloads := scaleWorkloads
	if !*atScale {
		workloads = speedWorkloads
		kinds = append(kinds, kind{"bare spawn", startBare})
		if *codexBinary != "" {
			kinds = append(kinds, kind{"Codex", startCodex})
		}
	}
	workloads = slices.DeleteFunc(workloads, func(w workload) bool { return !chosen.MatchString(w.name) })

	interrupted, release := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer release()
	context.AfterFunc(interrupted, killDescendants) // the running trial then fails
	results := newTable(kinds)
	for round := range *runs {
		for _, w := range workloads {
			for _, k := range kinds {
				fmt.Fprintf(os.Stderr, "run %d of %d: %s on %s\n", round+1, *runs, w.name, k.name)
				if err := errors.Join(try(w, k, root, results), context.Cause(interrupted)); err != nil {
					return fmt.Errorf("%s on %s: %w", w.name, k.name, err)
				}
			}
		}
	}
	return results.print(os.Stdout)
}

func build(dir string) (string, error) {
	binary := filepath.Join(dir, "drover")
	compiler := exec.Command("go", "build", "-o", binary, "github.com/drover/drover/cmd/drover")
	compiler.Env = append(os.Environ(), "CGO_ENABLED=0")
	compiler.Stderr = os.Stderr
	return binary, compiler.Run()
}
