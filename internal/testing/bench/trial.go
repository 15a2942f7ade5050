package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	bash = "/bin/bash"
	// waitTimeout bounds every wait.
	waitTimeout = 2 * time.Minute
	// callers is how many calls a busy host makes at once.
	callers = 16
)

// system is something that runs commands. It is safe for concurrent use.
type system interface {
	// run waits for a command, and fails unless that succeeds.
	run(command string) error
	spawn(command string, pty bool) (id string, err error)
	// poll waits for new output, or for the end.
	poll(id string) (output string, ended bool, err error)
	write(id, text string) error
}

// kind starts a system whose state is in home.
type kind struct {
	name  string
	start func(home string) (system, error)
}

func environment(home string) []string {
	return []string{"PATH=/usr/bin:/bin", "HOME=" + home, "SHELL=" + bash, "LANG=C.UTF-8"}
}

// trial is one workload on one system, which has run one command so far.
type trial struct {
	system
	home    string
	startUp time.Duration
	record  func(row string, value float64)
}

func try(w workload, k kind, root string, results *table) (err error) {
	t := &trial{record: func(row string, value float64) { results.add(w.name+": "+row, k.name, value) }}
	if t.home, err = os.MkdirTemp(root, ""); err != nil {
		return err
	}
	defer func() {
		endDescendants()
		err = errors.Join(err, os.RemoveAll(t.home))
	}()
	began := time.Now()
	if t.system, err = k.start(t.home); err != nil {
		return err
	}
	if err := t.run("echo $((6 * 7))"); err != nil {
		return err
	}
	t.startUp = time.Since(began)
	return w.measure(t)
}

func (t *trial) hasServer() bool {
	_, isBare := t.system.(*bare)
	return !isBare
}

func (t *trial) runTrue() error { return t.run("true") }

// expect polls until a command has printed text, or with "" until it has ended.
func (t *trial) expect(id, text string) error {
	seen := ""
	for {
		output, ended, err := t.poll(id)
		seen += output
		switch {
		case err != nil:
			return err
		case text != "" && strings.Contains(seen, text), text == "" && ended:
			return nil
		case ended:
			return fmt.Errorf("the command ended without printing %q", text)
		}
	}
}

// inParallel calls f count times in all, from many callers.
func inParallel(count int, f func() error) error {
	var group errgroup.Group
	group.SetLimit(callers)
	for range count {
		group.Go(f)
	}
	return group.Wait()
}

// timed returns the milliseconds that f takes.
func timed(f func() error) (float64, error) {
	began := time.Now()
	err := f()
	return milliseconds(time.Since(began)), err
}

// repeat is timed for count calls in a row.
func repeat(count int, f func() error) (samples []float64, err error) {
	samples = make([]float64, count)
	for i := 0; i < count && err == nil; i++ {
		samples[i], err = timed(f)
	}
	return samples, err
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func percentile(samples []float64, percent int) float64 {
	return slices.Sorted(slices.Values(samples))[(len(samples)*percent+99)/100-1]
}

func median(samples []float64) float64 { return percentile(samples, 50) }
