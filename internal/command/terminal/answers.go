package terminal

import "github.com/drover/drover/internal/keeper/spool"

const (
	maxReply = 4 << 10
	// maxBacklog is the most output whose queries may be left for the next call.
	maxBacklog = 16 << 10
)

// Answers returns, in order, the replies to the terminal queries that end after
// the offset after. through is the offset just past the last query that was
// answered or dropped, or after if there was none. Pass it as the next call's
// after, and that call reads only new bytes.
//
// One call replies with at most 4 KiB and draws a bounded amount. Once it reaches
// either limit, queries in the last 16 KiB of the log wait for the next call, so
// call again after any reply. Earlier queries count as a flood, and are dropped.
func (t *Terminal) Answers(log *spool.Log, sizes []Size, after int64) (reply []byte, through int64, err error) {
	if err := checkSizes(sizes); err != nil {
		return nil, after, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	a := answering{terminal: t, log: log, sizes: sizes, scanner: t.queries, through: after}
	if after < t.answered {
		a.scanner = scanner{}
	}
	if err := a.scan(log, log.Size(), a.visit); err != nil {
		return nil, after, err
	}
	if a.err != nil {
		return nil, after, a.err
	}
	if a.postponed {
		a.scanner = a.lastQuery
	}
	t.queries, t.answered = a.scanner, a.through
	t.keepCheckpoint()
	return a.reply, a.through, nil
}

// keepCheckpoint keeps t.behind about one window behind the scan for queries. A
// new emulator starts there, so it needs no long scan of its own, and knows the
// modes that were set in output which has left the log by then.
func (t *Terminal) keepCheckpoint() {
	if t.queries.offset-t.nextBehind.offset < window {
		return
	}
	if t.nextBehind.offset > t.behind.offset {
		t.behind = t.nextBehind
	}
	t.nextBehind = t.queries
}

// answering is one call of Answers.
type answering struct {
	scanner
	terminal *Terminal
	log      *spool.Log
	sizes    []Size

	reply     []byte
	through   int64
	lastQuery scanner // a checkpoint at through
	drawn     int64
	spent     bool // the call may answer no more
	postponed bool // it stopped at a query that is left for the next call
	err       error
}

func (a *answering) visit(kind tokenKind, _ []byte) bool {
	if kind == tokenText || a.offset <= a.through {
		return true
	}
	recent := a.log.Size()-a.offset < maxBacklog
	if a.spent && !recent {
		// In a flood, even telling queries from other sequences is too much work.
		a.through, a.lastQuery = a.offset, a.scanner
		return true
	}
	sizes := sizesUpTo(a.sizes, a.offset-1)
	answer := answerTo(kind, &a.seq, a.modes, sizes[len(sizes)-1])
	if answer == "" && !asksForCursor(kind, &a.seq) {
		return true
	}
	if answer == "" && !a.spent {
		e, drawn, err := a.terminal.render(a.log, sizes, a.offset)
		if err != nil {
			a.err = err
			return false
		}
		row, col := e.position()
		answer = cursorReport(&a.seq, row, col)
		a.drawn += drawn
	}
	switch {
	case !a.spent && len(a.reply)+len(answer) <= maxReply:
		a.reply = append(a.reply, answer...)
		a.spent = a.drawn > window
	case recent:
		a.postponed = true
		return false
	default:
		a.spent = true
	}
	a.through, a.lastQuery = a.offset, a.scanner
	return true
}
