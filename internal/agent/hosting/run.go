package hosting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/agent"
	"github.com/drover/drover/internal/command/output"
	"github.com/drover/drover/internal/command/shell"
	"github.com/drover/drover/internal/keeper/mask"
	"github.com/drover/drover/internal/ledger"
	"github.com/drover/drover/internal/ledger/store"
	"github.com/drover/drover/internal/sys/broadcast"
	"github.com/drover/drover/internal/sys/crashpoint"
)

const (
	// checkpointSteps bounds the steps without a message, such as deltas, that a restart reads again.
	checkpointSteps = 2000
	// catchUpTime lets a daemon read the end of a turn that finished while there was none, though its time is up.
	catchUpTime    = 2 * time.Second
	lostEnvWarning = "the daemon was restarted since this session's caller was last here, so the agent has " +
		"only PATH, HOME, SHELL, USER, LANG, LC_*, TMPDIR and TZ of that caller's environment"
)

// The points at which tests kill the daemon, in the order in which a turn passes them.
const (
	AgentReady  crashpoint.Point = "agent-ready"  // there is a process, and the turn is not stored
	TurnStored  crashpoint.Point = "turn-stored"  // the prompt has not been sent
	StepRead    crashpoint.Point = "step-read"    // a message is not stored yet
	PermitAsked crashpoint.Point = "permit-asked" // a tool call waits for its decision
	TurnOver    crashpoint.Point = "turn-over"    // its result is not stored
)

// run is a run that has not ended. Its goroutine owns record.
type run struct {
	RunInfo
	host   *Host
	serial int
	place  place
	record record
	cancel context.CancelCauseFunc
	ended  chan struct{}
	seat   atomic.Pointer[seat]

	// reserved is the seat that it claimed on arrival, until its turn uses that.
	reserved *seat
	// secrets are its agent's and its sender's. Whatever is stored or shown of the agent passes through them.
	secrets      *mask.Set
	timer        *time.Timer
	releaseHolds func()
	// unsaved is the end of a turn, which is stored together with whatever comes next.
	unsaved func(*store.Tx) error

	progress broadcast.Signal
	mu       sync.Mutex
	saying   strings.Builder // the text that is not yet a message
	said     int             // counts the changes of the transcript
}

// enlist starts the goroutine of a stored run. env is its caller's, if that is known.
func (h *Host) enlist(stored record, env shell.Env) {
	ctx, cancel := context.WithCancelCause(context.Background())
	r := &run{RunInfo: stored.RunInfo, host: h, record: stored, cancel: cancel, ended: make(chan struct{})}
	r.hold(stored.Notices)
	if stored.stop != nil {
		cancel(*stored.stop)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.enlisted++
	r.serial, r.place, h.runs[r.ID] = h.enlisted, h.join(r.Session), r
	if r.place.env == nil {
		r.place.env = env
	}
	if r.place.inLine == 1 && stored.Phase != holding && r.Node == "" { // goroutines would claim in any order
		r.reserved = h.lanes.claim(r.Lane, stored.Phase == inTurn)
	}
	go r.work(ctx)
}

// hold keeps the notices of the prompt off the results of the turn's own tool calls.
func (r *run) hold(notices []drover.Notice) {
	ids := make([]string, len(notices))
	for i, notice := range notices {
		ids[i] = notice.ID
	}
	r.releaseHolds = r.host.Ledger.Hold(ids...)
}

func (r *run) work(ctx context.Context) {
	defer r.place.leave()
	// One that has begun is first in its line, and has a process to see to even if it is stopped.
	queued := ctx.Done()
	if r.record.Result.StartedAt != 0 || r.Node != "" && r.isFirst() {
		queued = nil
	}
	var err error
	hadTurn := false
	select {
	case <-r.place.mine:
		hadTurn = true
		r.setActive(r)
		err = r.converse(ctx)
	case <-queued:
		err = ctx.Err()
	}
	if err != nil && ctx.Err() != nil {
		err = whyStopped(context.Cause(ctx), err)
	}
	if r.reserved != nil {
		r.host.lanes.leave(r.reserved)
	}
	if r.timer != nil {
		r.timer.Stop()
	}
	r.finish(err, hadTurn)
	r.cancel(nil)

	if hadTurn {
		r.setActive(nil)
	}
	r.host.mu.Lock()
	delete(r.host.runs, r.ID)
	r.host.mu.Unlock()
	r.releaseHolds()
	close(r.ended)
	r.progress.Broadcast()
}

// whyStopped keeps what a runtime has added to a timeout, such as the end of stderr.
func whyStopped(cause, reported error) error {
	stop, _ := errors.AsType[Stop](cause)
	if _, more, _ := strings.Cut(reported.Error(), cause.Error()); stop.Status == drover.TaskTimedOut {
		return fmt.Errorf("%w%s", cause, more)
	}
	return cause
}

func (r *run) setActive(active *run) {
	r.host.mu.Lock()
	defer r.host.mu.Unlock()
	r.place.active = active
}

// converse runs the run's turns.
func (r *run) converse(ctx context.Context) error {
	if r.Node != "" {
		return r.delegate(ctx)
	}
	r.startTimer()
	for {
		if r.record.Phase != holding {
			if err := r.turn(ctx); err != nil || !r.Session.IsDelegate() {
				return err
			}
		}
		if more, err := r.awaitWork(ctx); !more {
			return err
		}
	}
}

// startTimer does nothing until the run has started, or if it has been called before.
func (r *run) startTimer() {
	if r.timer != nil || r.TimeoutMs == 0 || r.record.Result.StartedAt == 0 {
		return
	}
	life := time.Duration(r.TimeoutMs) * time.Millisecond
	left := time.Until(r.record.Result.StartedAt.Time().Add(life))
	if r.record.Phase == inTurn {
		left = max(left, catchUpTime)
	}
	r.timer = time.AfterFunc(left, func() {
		r.host.signal(r, Stop{Status: drover.TaskTimedOut, Reason: fmt.Sprintf("the run timed out after %v (%s)", life, r.Timer)})
	})
}

func (r *run) turn(ctx context.Context) error {
	lanes := &r.host.lanes
	seat := r.reserved
	if r.reserved = nil; seat == nil {
		seat = lanes.claim(r.Lane, r.record.Phase == inTurn)
	}
	defer lanes.leave(seat)
	if err := lanes.await(ctx, seat); err != nil && r.record.Phase != inTurn {
		return err
	}
	r.seat.Store(seat) // only now may it rest: one that rested while in line would be passed over

	var (
		turn agent.Turn
		err  error
	)
	if r.record.Phase == inTurn {
		if turn, err = r.host.open(ctx, r.place.session); err == nil && turn == nil {
			err = errors.New("the daemon was restarted, and the turn could not be taken over; it was not run again")
		}
	} else {
		turn, err = r.begin(ctx)
	}
	if err != nil {
		return err
	}
	process := turn.Checkpoint().Process
	r.secrets = process.Secrets().With(r.record.sendersSecrets())
	r.follow(turn)
	outcome, err := turn.Outcome()
	crashpoint.Reach(TurnOver)
	r.conclude(turn.Checkpoint(), outcome, err)
	if err != nil && process.IsLost() {
		return lostError{err}
	}
	return err
}

// lostError is the failure of a turn whose keeper is gone.
type lostError struct{ error }

// begin starts a turn, and stores that it has before the prompt is sent.
func (r *run) begin(ctx context.Context) (agent.Turn, error) {
	stored := &r.record
	stored.Result.StartedAt = cmp.Or(stored.Result.StartedAt, now())
	r.startTimer()
	if err := r.place.openIdle(); err != nil {
		return nil, err
	}
	setup, lostEnv, err := r.place.setup(r.RunInfo)
	if err != nil {
		return nil, err
	}
	if lostEnv {
		stored.Result.Warning = lostEnvWarning
	}
	prompt := agent.Prompt{ID: fmt.Sprintf("%s#%d", r.ID, stored.Turns), Text: stored.Prompt, Typed: stored.Typed}
	turn, err := r.place.conversation.Start(ctx, setup, prompt)
	if err != nil {
		return nil, err
	}
	crashpoint.Reach(AgentReady)
	stored.Phase, stored.Turns, stored.Prompt, stored.Typed = inTurn, stored.Turns+1, "", false
	shown := turn.Checkpoint().Process.Secrets().With(stored.sendersSecrets()).Text(prompt.Text)
	r.save(func(tx *store.Tx) error {
		return errors.Join(saveCheckpoint(tx, r.Session, turn.Checkpoint()),
			appendMessages(tx, r.RunInfo, drover.Message{Role: drover.RoleUser, Text: shown}), r.markRunning(tx, "Agent running"))
	})
	crashpoint.Reach(TurnStored)
	r.changeSaying("", true)
	return turn, nil
}

// save stores the record, with the end of the last turn and whatever else belongs to the step.
func (r *run) save(also func(*store.Tx) error) {
	r.host.persist(func(tx *store.Tx) error {
		if r.unsaved != nil {
			if err := r.unsaved(tx); err != nil {
				return err
			}
		}
		return errors.Join(also(tx), saveRecord(tx, &r.record))
	})
	r.unsaved = nil
}

func (r *run) markRunning(tx *store.Tx, progress string) error {
	task, err := ledger.Find(tx, r.ID)
	if task == nil || task.ProgressSummary == progress {
		return err
	}
	from := task.Status
	task.Status, task.StartedAt, task.LastEventAt, task.ProgressSummary = drover.TaskRunning, r.record.Result.StartedAt, now(), progress
	if _, err := r.host.Ledger.Advance(tx, from, *task); err != nil || from != drover.TaskQueued {
		return err
	}
	return r.host.publish(tx, r.record.Result, drover.RunRunning)
}

// follow stores what the agent does, each message with the place that it has reached.
func (r *run) follow(turn agent.Turn) {
	unstored, speaking := 0, r.secrets.NewStream(1)
	for step := range turn.Steps() {
		for i, message := range step.Messages {
			step.Messages[i].Text, step.Messages[i].Input = r.secrets.Text(message.Text), r.secrets.JSON(message.Input)
		}
		if len(step.Messages) > 0 {
			speaking = r.secrets.NewStream(1)
			r.changeSaying("", true) // or a watcher could get the text again, after its message
		}
		// The next daemon could not stream a text whose beginning is behind the checkpoint.
		saying, _ := r.speech()
		if unstored++; len(step.Messages) > 0 || step.Store || unstored >= checkpointSteps && saying == "" && step.Delta == "" {
			crashpoint.Reach(StepRead)
			r.host.persist(func(tx *store.Tx) error {
				return errors.Join(appendMessages(tx, r.RunInfo, step.Messages...), saveCheckpoint(tx, r.Session, r.masked(turn.Checkpoint())))
			})
			unstored = 0
		}
		if len(step.Messages) > 0 || step.Delta != "" {
			r.changeSaying(string(speaking.Write([]byte(step.Delta))), len(step.Messages) > 0)
		}
	}
}

// masked is for a checkpoint after the prompt has gone. It may quote the reply, or the input of a tool.
func (r *run) masked(checkpoint agent.Checkpoint) agent.Checkpoint {
	if state := r.secrets.JSON(checkpoint.State); state != nil { // without it the turn could not go on
		checkpoint.State = state
	}
	return checkpoint
}

func (r *run) changeSaying(delta string, stored bool) {
	r.mu.Lock()
	if stored {
		r.saying.Reset()
		r.said++
	}
	if room := maxTextChars - r.saying.Len(); room > 0 {
		delta, _ = output.Cut(delta, room)
		r.saying.WriteString(delta)
	}
	r.mu.Unlock()
	r.progress.Broadcast()
}

// speech returns the text that is not yet a message, and a number that changes with the transcript.
func (r *run) speech() (string, int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.saying.String(), r.said
}

// conclude takes in the end of a turn. The next save stores it.
func (r *run) conclude(checkpoint agent.Checkpoint, outcome agent.Outcome, failure error) {
	stored := &r.record
	stored.Phase, stored.Result.Usage = holding, new(sum(stored.usage(), outcome.Usage))
	if !strings.Contains(stored.Result.Warning, outcome.Warning) {
		stored.Result.Warning = strings.TrimPrefix(stored.Result.Warning+"; "+outcome.Warning, "; ")
	}
	// A sub-agent that has nothing to add after a wake stands by its last answer.
	if failure == nil && (stored.Result.Reply == "" || !IsSilent(outcome.Reply)) {
		stored.Result.Reply = r.secrets.Text(outcome.Reply)
	}
	if failure == nil {
		r.host.Ledger.Acknowledge(stored.Notices...)
		stored.Notices = nil
	}
	r.unsaved = func(tx *store.Tx) error {
		return errors.Join(saveCheckpoint(tx, r.Session, r.masked(checkpoint)),
			changeSession(tx, r.Session, func(s *sessionRecord) { s.Usage = sum(s.Usage, outcome.Usage) }))
	}
}
