package claude_test

import (
	"context"
	"encoding/json"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/drover/drover/claude"
	"github.com/drover/drover/internal/testing/fakemodel"
)

// store is what outlives a host: its transcript and last checkpoint.
type store struct {
	*rig
	keeper     *keeper
	transcript []string
	checkpoint []byte
}

func newStore(r *rig) *store { return &store{rig: r, keeper: newKeeper(r)} }

func (s *store) commit(turn *claude.Turn, records ...claude.Record) {
	data, err := json.Marshal(turn.Checkpoint())
	check(s, err)
	s.checkpoint = data
	for _, record := range records {
		s.transcript = append(s.transcript, string(record.Raw))
	}
}

func (s *store) load() (checkpoint claude.Checkpoint) {
	check(s, json.Unmarshal(s.checkpoint, &checkpoint))
	return checkpoint
}

// begin commits the checkpoint from before the prompt.
func (s *store) begin(script string) *claude.Turn {
	turn, err := s.session().Start(s.ctx, claude.Prompt{ID: "run-1", Text: script})
	check(s, err)
	s.commit(turn)
	return turn
}

// dieAt commits records up to the first that has text, and lets the host die.
func (s *store) dieAt(turn *claude.Turn, text string) {
	s.Helper()
	for record := range turn.Records() {
		if s.commit(turn, record); strings.Contains(string(record.Raw), text) {
			s.keeper.cut()
			return
		}
	}
	s.Fatalf("no record has %s", text)
}

// dieWhen commits all records until the host dies, which it does once event returns.
func (s *store) dieWhen(turn *claude.Turn, event func()) {
	dead := make(chan bool)
	go func() {
		defer close(dead)
		for record := range turn.Records() {
			s.commit(turn, record)
		}
	}()
	event()
	s.keeper.cut()
	receive(s.rig, dead)
}

func (s *store) adopt() (*claude.Session, *claude.Turn) {
	checkpoint := s.load()
	session, turn := claude.Adopt(s.ctx, s.Config, checkpoint, s.keeper.connect(checkpoint.Offset()))
	s.Cleanup(func() { check(s, session.Close()) })
	return session, turn
}

// finish reads the turn to its end, and checks that the transcript is the CLI's
// output, with nothing lost or repeated, and that one prompt was sent.
func (s *store) finish(turn *claude.Turn, reply string) claude.Result {
	s.Helper()
	for record := range turn.Records() {
		s.commit(turn, record)
	}
	result, err := turn.Wait()
	check(s, err)
	s.commit(turn)
	equal(s, result.Text, reply)
	equal(s, s.keeper.delivered("prompt"), 1)

	var output []string
	s.keeper.update(func() {
		for line := range strings.Lines(string(s.keeper.spool[:s.load().Offset()])) {
			if !strings.Contains(line, `"type":"control_`) && (len(output) > 0 || strings.Contains(line, `"state":"started"`)) {
				output = append(output, strings.TrimSpace(line))
			}
		}
	})
	equal(s, strings.Join(s.transcript, "\n"), strings.Join(output, "\n"))
	return result
}

func TestHostDiesBeforeThePromptIsSent(t *testing.T) {
	bothCLIs(t, func(r *rig) {
		s := newStore(r)
		s.begin(fakemodel.Bash("echo once >> log") + "@@say done")
		s.keeper.cut()
		equal(r, s.keeper.delivered("prompt"), 0)
		equal(r, s.load().TurnID(), "run-1")
		_, turn := s.adopt()
		s.finish(turn, "done")
		equal(r, r.read("log"), "once\n")
	})
}

func TestHostDiesAfterThePromptWithNothingCommitted(t *testing.T) {
	r := fakeCLI(t)
	s := newStore(r)
	ended := inBackground(s.begin(fakemodel.Bash("echo once >> log") + "@@say done"))
	check(t, receive(r, ended))
	s.keeper.cut()
	asked, cancelled := r.holdCalls() // the answer went with the host, and the tool has run
	_, turn := s.adopt()
	s.finish(turn, "done")
	equal(t, receive(r, asked).ID, r.decided()[0].ID)
	receive(r, cancelled)
	equal(t, r.read("log"), "once\n")
}

func TestHostDiesDuringAStream(t *testing.T) {
	bothCLIs(t, func(r *rig) {
		r.Options.PartialMessages = true
		s := newStore(r)
		s.dieAt(s.begin("@@say first half\n@@await "+r.path("go")+"\n@@say , second half"), `"text":"first"`)
		if len(s.checkpoint) > 600 || strings.Contains(string(s.checkpoint), "half") {
			r.Fatalf("the checkpoint is not small: %s", s.checkpoint)
		}
		r.write(r.path("go"), "")
		session, turn := s.adopt()
		s.finish(turn, "first half, second half")
		r.wantReply(session, "@@recall first half", "yes")
		equal(r, len(r.launches()), 1)
	})
}

func TestHostDiesDuringAToolCall(t *testing.T) {
	bothCLIs(t, func(r *rig) {
		s := newStore(r)
		script := fakemodel.Bash("echo a >> log; until [ -e go ]; do sleep 0.01; done") + fakemodel.Bash("echo b >> log") + "@@say done"
		s.dieWhen(s.begin(script), func() { r.await("log") })
		r.write(r.path("go"), "")
		s.keeper.awaitOutput("echo b") // the CLI goes on without a host
		_, turn := s.adopt()
		equal(r, s.finish(turn, "done").Usage.InputTokens, 300)
		equal(r, r.read("log"), "a\nb\n")
	})
}

func TestHostDiesWithACallOpen(t *testing.T) {
	bothCLIs(t, func(r *rig) {
		s := newStore(r)
		allow := r.Permit
		asked, _ := r.holdCalls()
		var first claude.ToolCall
		s.dieWhen(s.begin(fakemodel.Bash("echo once >> log")+"@@say done"), func() { first = receive(r, asked) })
		equal(r, r.read("log"), "")
		r.Permit = allow
		_, turn := s.adopt()
		s.finish(turn, "done")
		equal(r, r.decided()[1].ID+r.decided()[1].TurnID, first.ID+"run-1")
		equal(r, r.read("log"), "once\n")
	})
}

func TestCheckpointKeepsACallThatIsBeforeItsOffset(t *testing.T) {
	r := fakeCLI(t)
	s := newStore(r)
	allow := r.Permit
	r.permit(func(ctx context.Context, call claude.ToolCall) (claude.Decision, error) {
		if strings.Contains(string(call.Input), "log") {
			r.write(r.path("asked"), "")
			<-ctx.Done()
		}
		return claude.Decision{Allow: true}, nil
	})
	s.dieAt(s.begin(`@@also Bash {"command":"echo once >> log"}`+"\n"+
		fakemodel.Bash("until [ -e asked ]; do sleep 0.01; done")+"@@say done"), "tool_result")
	contains(t, string(s.checkpoint), "echo once")
	r.Permit = allow
	_, turn := s.adopt()
	s.finish(turn, "done")
	equal(t, r.read("log"), "once\n")
}

func TestHostDiesBetweenTheTwoRequestsOfOneCall(t *testing.T) {
	r := fakeCLI(t)
	var confirmed atomic.Bool
	r.Confirm = func(context.Context, claude.ToolCall, string) error {
		confirmed.Store(true)
		return nil
	}
	s := newStore(r)
	s.dieAt(s.begin(writeProtected(r)+"@@say done"), `"type":"tool_use"`)
	// The answer to the hook is what the dying host sent last.
	s.keeper.awaitOutput("hook_callback")
	var hook struct {
		ID string `json:"request_id"`
	}
	s.keeper.update(func() { check(t, json.Unmarshal(s.keeper.spool[s.load().Offset():], &hook)) })
	check(t, s.keeper.connect(0).Send(r.ctx, "answer-"+hook.ID, []byte(`{"type":"control_response","response":{"request_id":"`+hook.ID+
		`","response":{"hookSpecificOutput":{"permissionDecision":"allow"}}}}`+"\n")))
	s.keeper.awaitOutput("can_use_tool")

	_, turn := s.adopt()
	s.finish(turn, "done")
	equal(t, r.read(".git/config"), "written")
	equal(t, len(r.decided()), 1)
	equal(t, confirmed.Load(), true)
}

func TestHostDiesBetweenAnInterimAndTheFinalResult(t *testing.T) {
	bothCLIs(t, func(r *rig) {
		s := newStore(r)
		s.dieAt(s.begin(fakemodel.Agent("@@await "+r.path("go"))+"@@say interim\n@@later say final"), `"type":"result"`)
		r.write(r.path("go"), "")
		_, turn := s.adopt()
		equal(r, s.finish(turn, "final").Usage.InputTokens, 400)
	})
}

func TestEveryRecordHasAHostOfItsOwn(t *testing.T) {
	bothCLIs(t, func(r *rig) {
		r.Options.PartialMessages, r.OnExit = true, nil
		r.Confirm = func(context.Context, claude.ToolCall, string) error { return nil }
		s := newStore(r)
		turn := s.begin(fakemodel.Bash("echo a >> log") + writeProtected(r) + fakemodel.Agent("@@await "+r.path("go")+"\n"+fakemodel.Bash("echo b >> log")) +
			"@@say interim\n@@later say final")
		hosts := 0
		for died := true; died; hosts++ {
			died = false
			for record := range turn.Records() {
				if s.commit(turn, record); record.Result != nil {
					r.write(r.path("go"), "")
				}
				died = true
				s.keeper.cut()
				break
			}
			if died {
				_, turn = s.adopt()
			}
		}
		equal(r, s.finish(turn, "final").Usage.InputTokens, 700)
		equal(r, r.read("log")+r.read(".git/config"), "a\nb\nwritten")
		equal(r, hosts, len(s.transcript)+1)
	})
}

func TestExitedProcessIsReadToItsEnd(t *testing.T) {
	r := fakeCLI(t)
	s := newStore(r)
	s.dieAt(s.begin("@@await go\n@@say done"), "init")
	r.write(r.path("go"), "")
	s.keeper.awaitOutput(`"idle"`)
	_, err := s.keeper.process.Stop(r.ctx)
	check(t, err)
	_, turn := s.adopt()
	s.finish(turn, "done")
}

func TestProcessThatDiedInMidTurnIsNotReplayed(t *testing.T) {
	r := fakeCLI(t)
	s := newStore(r)
	s.dieAt(s.begin(fakemodel.Bash("echo once >> log")+"@@await go\n@@stderr last words\n@@exit 3"), "tool_result")
	r.write(r.path("go"), "")
	s.keeper.await(func() bool { return false })
	_, turn := s.adopt()
	_, err := turn.Wait()
	wantError(t, err, claude.ErrExited, "exit code 3", "last words")

	session, turn := claude.Adopt(r.ctx, r.Config, s.load(), nil)
	t.Cleanup(func() { check(t, session.Close()) })
	_, err = turn.Wait()
	wantError(t, err, claude.ErrExited, "its output is lost")
	r.wantReply(session, "@@recall echo once", "yes")
	equal(t, r.launches()[1].Generation, 2)
	equal(t, r.read("log"), "once\n")
}

func TestOutcomeSurvivesWithoutTheProcess(t *testing.T) {
	r := fakeCLI(t)
	s := newStore(r)
	s.dieAt(s.begin("@@cost 1.5\n@@say done"), `"type":"result"`)
	_, turn := claude.Adopt(r.ctx, r.Config, s.load(), nil)
	result, err := turn.Wait()
	check(t, err)
	equal(t, result.Text, "done")
	equal(t, result.Usage.CostUSD, 1.5)
	equal(t, turn.Checkpoint().TurnID(), "")
}

func TestIdleProcessIsAdopted(t *testing.T) {
	r := fakeCLI(t)
	s := newStore(r)
	s.finish(s.begin("walnut"), "ok")
	s.keeper.cut()
	session, turn := s.adopt()
	equal(t, turn, nil)
	equal(t, s.load().Generation(), 1)
	r.wantReply(session, "@@recall walnut", "yes")
	equal(t, len(r.launches()), 1)
}

func TestInterruptSurvivesTheHost(t *testing.T) {
	r := fakeCLI(t)
	s := newStore(r)
	turn := s.begin("@@hang")
	for record := range turn.Records() {
		if s.commit(turn, record); record.Type == "user" {
			s.keeper.cut()
			break
		}
		turn.Interrupt()
	}
	_, turn = s.adopt()
	_, err := turn.Wait()
	wantError(t, err, claude.ErrInterrupted)
	equal(t, s.keeper.delivered("interrupt"), 1)
}

func TestDetachLeavesTheTurnRunning(t *testing.T) {
	r := fakeCLI(t)
	s := newStore(r)
	allow := r.Permit
	asked, cancelled := r.holdCalls()
	session := r.session()
	turn := r.start(session, fakemodel.Bash("echo once >> log")+"@@say done")
	s.dieWhen(turn, func() {
		receive(r, asked)
		session.Detach()
	})
	receive(r, cancelled)
	_, err := turn.Wait()
	wantError(t, err, claude.ErrDetached)
	_, err = session.Start(r.ctx, claude.Prompt{Text: "hello"})
	wantError(t, err, claude.ErrDetached)
	check(t, session.Close())
	equal(t, s.keeper.delivered("answer")+len(r.exits), 0)

	s.commit(turn)
	r.Permit = allow
	_, turn = s.adopt()
	s.finish(turn, "done")
	equal(t, r.read("log"), "once\n")
}

func TestForeignCheckpointIsRefused(t *testing.T) {
	for _, data := range []string{`{}`, `{"format":2}`, `[]`} {
		wantError(t, json.Unmarshal([]byte(data), new(claude.Checkpoint)), nil, "cannot read the checkpoint")
	}
}
