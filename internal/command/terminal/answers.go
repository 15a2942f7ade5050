package terminal

import "github.com/drover/drover/internal/keeper/spool"

const (
	maxReply = 4 << 10
	// maxBacklog is the most output whose queries may be left for the next call.
	maxBacklog = 16 << 10
)

// Answers returns, in order, the replies to the queries that end after byte
// after, and the offset just past the last query that it answered or flood that
// it dropped (after, if none). Given its last through, it reads only new bytes.
//
// A call replies with at most 4 KiB and draws a bounded amount. Once either runs
// out, queries in the last 16 KiB of the log wait for the next call, so call
// again after a reply; earlier ones are a flood, and are dropped.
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

// keepCheckpoint makes t.behind trail the live scan, so that a screen needs no
// long scan of its own and knows of modes set in output that is gone by then.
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
	lastQuery scanner // at through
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
		if a.err = err; err != nil {
			return false
		}
		row, col := e.position()
		answer, a.drawn = cursorReport(&a.seq, row, col), a.drawn+drawn
	}
	switch {
	case !a.spent && len(a.reply)+len(answer) <= maxReply:
		a.reply, a.spent = append(a.reply, answer...), a.drawn > window
	case recent:
		a.postponed = true
		return false
	default:
		a.spent = true
	}
	a.through, a.lastQuery = a.offset, a.scanner
	return true
}
