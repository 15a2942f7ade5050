package e2e

import (
	"testing"

	"github.com/drover/drover/internal/fakemodel"
)

func TestHostedSessionRemembers(t *testing.T) {
	onBothCLIs(t, "", func(t *testing.T, b *hostedBox) {
		pause, reached, resume := b.pause()
		id := b.send("main", "the word is plover\n"+pause+"@@credential")
		reached()
		resume()
		equal(t, "the credential", b.reply(id), fakemodel.Credential("key", madeUpKey))
		equal(t, "whether it remembers", b.say("main", "@@recall plover"), "yes")
	})
}
