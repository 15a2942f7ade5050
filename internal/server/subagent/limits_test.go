package subagent

import (
	"testing"

	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
)

func TestTheLongestWait(t *testing.T) {
	for client, most := range map[string]float64{"": 24 * 60 * 60, wire.Codex: 290} {
		for _, asked := range []float64{most - 1, most + 1} {
			if got := limitsOf(&api.Call{Client: client}).wait(&asked).Seconds(); got != min(asked, most) {
				t.Errorf("%q waits %v s of %v", client, got, asked)
			}
		}
	}
}
