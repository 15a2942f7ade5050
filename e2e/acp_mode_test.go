package e2e

import (
	"testing"

	"github.com/drover/drover/internal/testing/fakemodel"
)

func TestACPAgentWhoseModeIsAConfigOptionIsMadeToAsk(t *testing.T) {
	b := newACPBox(t, "modeless")
	equal(t, "the reply", b.say("s", fakemodel.Bash("echo hi")+"@@echo"), "RESULT: hi")
	contains(t, b.heard(), `"optionId":"allow_once"`)
}
