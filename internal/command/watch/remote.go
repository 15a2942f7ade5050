package watch

import (
	"strings"
	"time"

	"github.com/drover/drover/internal/command/job"
	"github.com/drover/drover/internal/command/output"
	"github.com/drover/drover/internal/command/terminal"
	"github.com/drover/drover/internal/keeper/protocol"
	"github.com/drover/drover/internal/sys/lazyregexp"
)

const (
	// remoteSettle is the silence after which output from a connection is taken to be complete.
	remoteSettle = 250 * time.Millisecond
	// promptChars is how much of the output's end is looked at for a prompt.
	promptChars = 2000
)

var (
	secretPrompt = lazyregexp.New(`(?i)\b(password|passphrase|passcode|pin|verification code)\b.*: ?$`)
	// A line that ends in a colon may also announce work, so it needs a word that asks for something.
	plainPrompt = lazyregexp.New(`(?i)(\? ?|[>$#❯➜»] |\S% |[\[(]y(es)?/no?\S*[\])]:? ?|` +
		`\b(enter|type|choose|choice|select|login|username|name|e-?mail|code|token)\b.*: ?|` +
		`\bpress .*\b(key|enter|return)\b.*)$`)
	// terminalPrompt is the further endings that count where the far end has a terminal.
	terminalPrompt = lazyregexp.New(`(: ?|[>$#]|[\])%] |\(END\)|--More--.*)$`)
	menuPrompt     = lazyregexp.New(`(?i)\buse arrow`)
)

// judgeByOutput completes the sample of a command that waits on both its input and
// a connection, as ssh does. The kernel shows the same whether the far end is busy
// or at a prompt, so this goes by the output. If that shows no prompt, nothing is
// known: the far end may be reading without having asked.
func (w *Watcher) judgeByOutput(j *job.Job, sample protocol.Sample) protocol.Sample {
	s := j.Snapshot()
	from := j.InputAt() // any earlier prompt has been answered
	if s.Log.Size <= from || time.Since(time.UnixMilli(s.LastOutputAt)).Abs() < remoteSettle {
		return sample
	}
	log := s.OpenLog()
	defer log.Close()
	text, err := output.TailSince(log, from, promptChars, true)
	if err != nil {
		return sample
	}
	modes, err := w.Modes(j, log)
	if err != nil {
		return sample
	}
	sample.Secret = j.Terminal && sample.Keys && secretPrompt().MatchString(lastLine(text))
	sample.Blocked = showsPrompt(text, modes, sample.Keys)
	sample.Known = sample.Blocked
	return sample
}

// showsPrompt reports whether text, the output since the last input, asks for more.
// keys says that the terminal passes on each key, as it does to a remote terminal or a line editor.
func showsPrompt(text string, modes terminal.Modes, keys bool) bool {
	line := lastLine(text)
	if secretPrompt().MatchString(line) || plainPrompt().MatchString(line) {
		return true
	}
	if !keys {
		return false
	}
	// Shells and line editors turn bracketed paste on at their prompt, and off while a command runs.
	if modes.BracketedPaste || modes.AltScreen {
		return true
	}
	return terminalPrompt().MatchString(line) || menuPrompt().MatchString(text)
}

// lastLine returns the unfinished line at the end of text, if there is one.
func lastLine(text string) string { return text[strings.LastIndexByte(text, '\n')+1:] }
