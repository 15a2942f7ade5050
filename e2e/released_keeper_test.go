package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/sys/proctree"
)

// conversation is what a keeper and a daemon that adopted it said to each other.
type conversation struct {
	At     int64       `json:"at"`
	Job    string      `json:"job"`
	Keeper proctree.ID `json:"keeper"`
	// Turns starts with the greeting, which has no request.
	Turns []turn `json:"turns"`
}

type turn struct {
	Request obj               `json:"request,omitempty"`
	Reports []json.RawMessage `json:"reports"`
}

// steer has a daemon use each request of the protocol that a running command takes, and checks the results.
func (b *ledgerBox) steer(id string) {
	t, agent := b.t, b.as(testSession)
	first := succeeds(t)(agent.Poll(b.ctx(), id, 0))
	equal(t, "the first poll", fmt.Sprint(first.Status, first.Output, first.StdinWritable), fmt.Sprint(drover.Running, "ready\n", true))
	succeeds(t)(agent.Resize(b.ctx(), id, 100, 30))
	equal(t, "whether there is a deadline", succeeds(t)(agent.Extend(b.ctx(), id, drover.NoTimeout)).DeadlineAt, 0)
	succeeds(t)(agent.Signal(b.ctx(), id, syscall.SIGCONT))
	answer := succeeds(t)(agent.Write(b.ctx(), id, "ping\n", drover.Until{Pattern: "ping", Timeout: patience}))
	equal(t, "the answer", fmt.Sprint(*answer.Written, answer.Output), "5ping\n")
	equal(t, "the end", succeeds(t)(agent.Kill(b.ctx(), id)).Status, drover.Killed)
	equal(t, "the task", b.ended(id).Status, drover.TaskCancelled)
}

// standIn listens where a keeper would, and gives the first daemon's connection to serve.
func (b *ledgerBox) standIn(keeper proctree.ID, serve func(daemon net.Conn)) (wait func()) {
	must(b.t, os.MkdirAll(b.dir().Keepers(), 0o700))
	listener, err := net.Listen("unix", b.dir().KeeperSocket(keeper))
	must(b.t, err)
	var serving sync.WaitGroup
	serving.Go(func() {
		if daemon, err := listener.Accept(); err == nil {
			defer daemon.Close()
			serve(daemon)
		}
	})
	wait = func() {
		listener.Close()
		serving.Wait()
	}
	b.t.Cleanup(func() {
		b.cli("stop")
		wait()
	})
	return wait
}

func TestReleasedKeepersAreUnderstood(t *testing.T) {
	t.Parallel()
	for _, path := range recordings(t, "keeper.json") {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			b := newLedgerBox(t)
			process := exec.Command("sleep", "600") // a keeper is known by a live process
			must(t, process.Start())
			defer process.Wait()         //nolint:errcheck // it is killed
			defer process.Process.Kill() //nolint:errcheck // it is our child
			keeper, err := proctree.Identify(process.Process.Pid)
			must(t, err)

			var recorded conversation
			text, err := os.ReadFile(path)
			must(t, err)
			must(t, json.Unmarshal(text, &recorded))
			age := time.Now().UnixMilli() - recorded.At
			must(t, json.Unmarshal(refreshed(text, age), &recorded))
			copyRefreshed(t, filepath.Join(filepath.Dir(path), "job"), b.dir().Job(recorded.Job), age)

			var unasked []turn
			wait := b.standIn(keeper, func(daemon net.Conn) { unasked = replay(t, daemon, recorded.Turns) })
			b.steer(recorded.Job)
			b.stopDaemon()
			wait()
			equal(t, "the requests that did not come", len(unasked), 0)
		})
	}
}

func isProbe(request obj) bool { return request["probe"] != nil }

// replay plays the keeper's part, and returns the turns that are left. How often a daemon probes is up to it.
func replay(t *testing.T, daemon net.Conn, turns []turn) []turn {
	say := func(recorded turn, request obj) {
		for _, report := range recorded.Reports {
			var line strings.Builder
			_ = json.NewEncoder(&line).Encode(report) // it has been decoded
			fmt.Fprint(daemon, strings.ReplaceAll(line.String(), fmt.Sprintf("%q", recorded.Request["call"]), fmt.Sprintf("%q", request["call"])))
		}
	}
	probe := turns[slices.IndexFunc(turns, func(recorded turn) bool { return isProbe(recorded.Request) })]
	say(turns[0], nil)
	turns = slices.DeleteFunc(turns[1:], func(recorded turn) bool { return isProbe(recorded.Request) })
	for requests := json.NewDecoder(daemon); ; {
		var request obj
		switch {
		case requests.Decode(&request) != nil:
			return turns
		case isProbe(request):
			say(probe, request)
		case len(turns) == 0:
			t.Errorf("a request after the last: %v", request)
		default:
			say(turns[0], request)
			delete(turns[0].Request, "call")
			hasAll(t, "the request", request, turns[0].Request)
			turns = turns[1:]
		}
	}
}

func TestRecordAKeeper(t *testing.T) {
	if *recordAs == "" {
		t.Skip("it runs with -record")
	}
	b := newLedgerBox(t)
	id := succeeds(t)(b.as(testSession).Exec(b.ctx(), drover.Command{Line: "stty -echo; echo ready; exec cat", Terminal: true}, drover.ExecOptions{Background: true})).ID
	succeeds(t)(b.op.Observe(b.ctx(), drover.Until{Pattern: "ready"}, id))
	b.stopDaemon()
	recorded := conversation{At: time.Now().UnixMilli(), Job: id, Keeper: b.keeperOf(id), Turns: []turn{{}}}
	folder := filepath.Join(released, *recordAs, "job")
	must(t, os.CopyFS(folder, os.DirFS(b.dir().Job(id))))
	keeper, err := net.Dial("unix", b.dir().KeeperSocket(recorded.Keeper))
	must(t, err)
	must(t, os.Remove(b.dir().KeeperSocket(recorded.Keeper)))

	wait := b.standIn(recorded.Keeper, func(daemon net.Conn) { recorded.overhear(daemon, keeper) })
	b.steer(id)
	b.stopDaemon()
	wait()
	log, err := os.ReadFile(filepath.Join(b.dir().Job(id), "out-0-0"))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(folder, "out-0-0"), log, 0o644))
	writeJSON(t, filepath.Join(released, *recordAs, "keeper.json"), recorded)
}

// overhear passes frames on until the daemon leaves. A report that a probe did not cause goes with the request before that.
func (c *conversation) overhear(daemon, keeper net.Conn) {
	var (
		mu      sync.Mutex
		cause   int
		reports sync.WaitGroup
	)
	reports.Go(func() {
		for frames := bufio.NewScanner(keeper); frames.Scan(); {
			mu.Lock()
			i := cause
			if strings.Contains(frames.Text(), `"sample"`) {
				i = len(c.Turns) - 1
			}
			c.Turns[i].Reports = append(c.Turns[i].Reports, json.RawMessage(frames.Text()))
			mu.Unlock()
			fmt.Fprintln(daemon, frames.Text())
		}
	})
	for frames := bufio.NewScanner(daemon); frames.Scan(); {
		var request obj
		_ = json.Unmarshal(frames.Bytes(), &request) // the replay fails if this did
		mu.Lock()
		if c.Turns = append(c.Turns, turn{Request: request}); !isProbe(request) {
			cause = len(c.Turns) - 1
		}
		mu.Unlock()
		fmt.Fprintln(keeper, frames.Text())
	}
	_ = keeper.(*net.UnixConn).CloseWrite() // the keeper then says its last, and leaves
	reports.Wait()
	keeper.Close()
}
