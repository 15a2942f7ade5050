package inbox

import "github.com/drover/drover"

// Changed returns a channel that is closed when a notice is next posted, removed, held or released.
func (in *Inbox) Changed() <-chan struct{} { return in.changed.Next() }

// MayHave is false if a session, or with "" every session, is known to have no notice. It costs no query.
func (in *Inbox) MayHave(session string) bool { return !in.isEmpty(session) }

// Peek returns a session's oldest notices, held or not.
func (in *Inbox) Peek(session string) ([]drover.Notice, error) {
	waiting, err := in.read(session)
	notices := make([]drover.Notice, len(waiting))
	for i, notice := range waiting {
		notices[i] = notice.Notice
	}
	return notices, err
}
