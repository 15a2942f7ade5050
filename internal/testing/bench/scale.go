package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/sys/self"
)

var scaleWorkloads = []workload{
	{"crowd", crowd},
	{"output", tenfold(25, "MiB", captureOutput)},
	{"lines", tenfold(100_000, "lines", readLines)},
	{"tasks", tenfold(200, "tasks", finishTasks)},
	{"waiters", tenfold(200, "waiters", wakeWaiters)},
	{"endurance", endurance},
}

func (t *trial) drover() *droverMCP { return t.system.(*droverMCP) }

func daemon() []int { return named(self.Daemon) }

// crowd compares a daemon that has 2,000 commands in the background with one that has none.
func crowd(t *trial) error {
	const count, idleTime = 2000, time.Minute
	d := t.drover()
	polled, err := t.spawn("sleep 1200", false)
	calls := func(among string) error {
		time.Sleep(settleTime)
		execs, execErr := repeat(300, t.runTrue)
		poll := wire.Process{Action: "poll", SessionID: polled}
		polls, pollErr := repeat(300, func() error { return d.process(poll) })
		t.record("`true` p50 "+among+", ms", median(execs))
		t.record("`poll` p50 "+among+", ms", median(polls))
		return errors.Join(execErr, pollErr)
	}
	if err := errors.Join(err, calls("alone"), t.startSleepers(count), calls("among 2,000")); err != nil {
		return err
	}
	list, _, err := d.tool(wire.ProcessTool, wire.Process{Action: "list"})
	if err != nil {
		return err
	}
	t.record("text of `list`, KiB", float64(len(list))/1024)

	own := ownProcesses()
	before := cpuTime(own)
	time.Sleep(idleTime)
	t.record("idle for a minute, % of a core", 100*(cpuTime(own)-before).Seconds()/idleTime.Seconds())

	ms, err := timed(exec.Command(*droverBinary, "restart", "--home", d.state).Run)
	t.record("`drover restart`, s", ms/1000)
	return errors.Join(err, d.expectRunning(count+1))
}

func (d *droverMCP) expectRunning(count int) error {
	client, err := drover.Dial(drover.Options{Home: d.state, Binary: *droverBinary})
	if err != nil {
		return err
	}
	defer client.Close()
	status, err := client.Status(context.Background())
	if err == nil && status.Commands != count {
		err = fmt.Errorf("the daemon has %d commands, not %d", status.Commands, count)
	}
	return err
}

// tenfold measures some work at one size, and at ten times that.
func tenfold(size int, unit string, measure func(t *trial, size int) (ms float64, err error)) func(*trial) error {
	return func(t *trial) error {
		for _, size := range []int{size, 10 * size} {
			var ms float64
			peak, err := peakMemoryMiB(daemon, func() (err error) {
				ms, err = measure(t, size)
				return err
			})
			if err != nil {
				return err
			}
			t.record(fmt.Sprintf("%d %s, ms", size, unit), ms)
			t.record(fmt.Sprintf("%d %s, daemon's peak MiB", size, unit), peak)
		}
		return nil
	}
}

func captureOutput(t *trial, mib int) (float64, error) {
	return timed(func() error { return t.run(floodOf(mib)) })
}

// readLines pages through a whole log, and then searches it.
func readLines(t *trial, lines int) (float64, error) {
	d := t.drover()
	id, err := d.exec(fmt.Sprint("seq ", lines))
	return timed(func() error {
		const page = 2000
		for offset := int64(0); offset < int64(lines) && err == nil; offset += page {
			err = d.process(wire.Process{Action: "log", SessionID: id, Offset: &offset, Limit: page})
		}
		return errors.Join(err, d.process(wire.Process{Action: "log", SessionID: id, Grep: "^99999$"}))
	})
}

// finishTasks takes background commands from their start to the reading of their end.
func finishTasks(t *trial, count int) (float64, error) {
	return timed(func() error {
		return inParallel(count, func() error {
			id, err := t.spawn("true", false)
			if err != nil {
				return err
			}
			return t.expect(id, "")
		})
	})
}

// wakeWaiters has many calls wait for the end of one command.
func wakeWaiters(t *trial, count int) (float64, error) {
	const toArrive = 2 * time.Second
	id, err := t.spawn("read", false)
	if err != nil {
		return 0, err
	}
	wait := wire.Process{
		Action:    "wait",
		SessionID: id,
		Until:     wire.Until{Pattern: "never"},
		Timeout:   new(waitTimeout.Milliseconds()),
	}
	var waiters errgroup.Group
	for range count {
		waiters.Go(func() error { return t.drover().process(wait) })
	}
	time.Sleep(toArrive)
	return timed(func() error { return errors.Join(t.write(id, "\n"), waiters.Wait()) })
}

// endurance looks for anything that grows with the commands that have come and gone.
func endurance(t *trial) error {
	done := 0
	for _, total := range []int{10_000, 100_000} {
		if err := inParallel(total-done, func() error { return t.run("echo hello") }); err != nil {
			return err
		}
		done = total
		time.Sleep(settleTime)
		metrics, err := exec.Command(*droverBinary, "metrics", "--home", t.drover().state).Output()
		if err != nil {
			return err
		}
		descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", daemon()[0]))
		if err != nil {
			return err
		}
		after := fmt.Sprintf("after %d commands, ", total)
		t.record(after+"daemon's MiB", memoryMiB(daemon()))
		t.record(after+"goroutines", numberAfter(string(metrics), "\ngo_goroutines"))
		t.record(after+"descriptors", float64(len(descriptors)))
		t.record(after+"home's KiB", sizeKiB(t.drover().state))
	}
	return nil
}
