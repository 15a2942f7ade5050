package keeper

import (
	"time"

	"github.com/drover/drover/internal/keeper/mask"
)

const (
	// leastHeld lets output through at once that only happens to end as a secret begins.
	leastHeld = 4
	// longestHold is how long the beginning of a secret waits for the rest.
	longestHold = time.Second
)

// masker stands between a command's output and its log.
type masker struct {
	secrets   []mask.Secret
	set       *mask.Set
	stream    *mask.Stream
	releaseAt time.Time // zero while nothing is held back
}

func newMaskers(secrets []mask.Secret) (maskers [streamCount]masker) {
	set := mask.NewSet(secrets)
	for i := range maskers {
		maskers[i] = masker{secrets: secrets, set: set, stream: set.NewStream(leastHeld)}
	}
	return maskers
}

// pass returns what may be logged now.
func (m *masker) pass(data []byte) []byte {
	passed := m.stream.Write(data)
	switch held := m.stream.Held(); {
	case held == 0:
		m.releaseAt = time.Time{}
	case held <= len(data): // what was held before has gone on
		m.releaseAt = time.Now().Add(longestHold)
	}
	return passed
}

// releaseHeld logs what looked like the beginning of a secret.
func (c *command) releaseHeld() {
	for stream := range c.maskers {
		c.releaseHeldOf(stream)
	}
}

func (c *command) releaseHeldOf(stream int) {
	m := &c.maskers[stream]
	if m.stream.Held() > 0 {
		c.log.Append(m.stream.Flush())
		c.grew = true
	}
	m.releaseAt = time.Time{}
}

// streamSecrets are those that a daemon needs, since it masks an agent's stream itself.
func (c *command) streamSecrets() []mask.Secret {
	if c.stream == nil {
		return nil
	}
	return c.maskers[stdout].secrets
}
