package e2e

import (
	"bytes"
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/keeper/protocol"
	"github.com/drover/drover/internal/sys/self"
)

// The test plays the daemon, since only chance makes a real one send these frames together.
func TestRequestsThatCrossAReleaseAreAnswered(t *testing.T) {
	b := newBox(t)
	must(t, os.Mkdir(b.home+"/keepers", 0o700))
	fds, err := self.Socketpair()
	must(t, err)
	ours, theirs := os.NewFile(uintptr(fds[0]), "daemon"), os.NewFile(uintptr(fds[1]), "keeper")
	keeper := &exec.Cmd{Path: b.binary, Args: []string{self.Keeper}, Dir: b.home, Env: b.env, ExtraFiles: []*os.File{theirs}}
	must(t, keeper.Start())
	defer keeper.Wait()         //nolint:errcheck // it is killed
	defer keeper.Process.Kill() //nolint:errcheck // it may have left
	conn, err := net.FileConn(ours)
	ours.Close()
	theirs.Close()
	must(t, err)
	defer conn.Close()
	must(t, conn.SetDeadline(time.Now().Add(patience)))

	send := func(requests ...protocol.Request) {
		var frames bytes.Buffer
		for _, request := range requests {
			request.Job = "job"
			must(t, json.NewEncoder(&frames).Encode(request))
		}
		_, err := frames.WriteTo(conn)
		must(t, err)
	}
	reports := json.NewDecoder(conn)
	receive := func() (report protocol.Report) {
		must(t, reports.Decode(&report))
		return report
	}

	input := protocol.Request{Call: "type", Input: &protocol.Input{Steps: []protocol.Step{{Data: []byte("once"), EOF: true}}}}
	send(protocol.Request{Start: &protocol.Start{
		Record: jobdir.Record{ID: "job"}, Program: protocol.Program{Path: "/bin/cat", Args: []string{"cat"}, Dir: []byte("/")}, OpenStdin: true,
	}}, input)
	for done, replied := false, false; !done || !replied; {
		report := receive()
		done, replied = done || report.State != nil && report.State.Done(), replied || report.Reply != nil
	}

	send(input, protocol.Request{Release: &protocol.Release{}}, input, protocol.Request{Call: "last", Signal: 1})
	var repeats int
	for report := receive(); report.Reply == nil || report.Reply.Call != "last"; report = receive() {
		if report.Reply != nil {
			repeats++
			equal(t, "the reply to a repeat", report.Reply.Reply, jobdir.Reply{Call: "type", Written: 4})
		}
	}
	equal(t, "the repeats answered", repeats, 2)
}
