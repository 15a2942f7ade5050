package e2e

import (
	"net/http"
	"os"
	"testing"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/sys/home"
)

func (b *box) awaitNoJobFolders() {
	b.t.Helper()
	eventually(b.t, "the commands' folders to go", func() bool {
		entries, _ := os.ReadDir(home.Dir(b.home).Jobs())
		return len(entries) == 0
	})
}

func TestALateRetryDoesNotRunTheCommandAgain(t *testing.T) {
	for name, c := range map[string]struct{ operation, more string }{
		"foreground": {"exec", ""},
		"removed":    {"exec", `, "background": true`},
		"keyed":      {"exec", `, "key": "k"`},
		"streamed":   {"exec.run", ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBox(t)
			h := b.plainHTTP()
			body := `{"command": "echo run >>marks"` + c.more + `}`
			attempt := func(id string) (int, string) {
				return h.do("POST /v1/"+c.operation, body, "Drover-Call: "+id, "Drover-Dir: "+b.work)
			}
			calls := []string{"first"}
			if name == "keyed" {
				calls = append(calls, "found-by-its-key")
			}
			for _, id := range calls {
				status, _ := attempt(id)
				equal(t, "the first status", status, http.StatusOK)
			}
			for _, row := range h.tool("process", `{"action": "list"}`).Jobs {
				h.do("POST /v1/exec.wait", `{"sessionIds": "`+row.ID+`"}`)
				h.tool("process", `{"action": "remove", "sessionId": "`+row.ID+`"}`)
			}
			b.awaitNoJobFolders()

			for range 2 {
				for _, id := range calls {
					_, answer := attempt(id)
					contains(t, answer, "was not started again")
				}
				b.crash()
				h = b.plainHTTP()
			}
			equal(t, "the runs", b.read("marks"), "run\n")
		})
	}
}

func TestALateRetryOfACallThatStartedNothingRuns(t *testing.T) {
	b := newBox(t)
	h := b.plainHTTP()
	headers := []string{"Drover-Call: once", "Drover-Dir: " + b.work, "Drover-Elapsed: 36000000"}
	const body = `{"command": "echo ran", "workdir": "later"}`
	_, refusal := h.do("POST /v1/exec", body, headers...)
	contains(t, refusal, "later")

	must(t, os.Mkdir(b.work+"/later", 0o700))
	id := h.tool("exec", `{"command": "echo ran", "workdir": "later", "background": true}`, headers...).ID
	h.do("POST /v1/exec.wait", `{"sessionIds": "`+id+`"}`)
	equal(t, "its status", h.tool("process", `{"action": "poll", "sessionId": "`+id+`"}`).Status, drover.Completed)
}
