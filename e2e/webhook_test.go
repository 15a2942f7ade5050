package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// receiver is a webhook whose every request waits for the test to answer it.
type receiver struct {
	*hostedBox
	key      []byte
	requests chan *webhookPost
}

type webhookPost struct {
	Type      string
	Timestamp time.Time
	Data      struct{ SessionKey, ChildSessionKey, RunID, Label, Status, Text, Reply string }

	header http.Header
	body   []byte
	status chan int
}

func newReceiver(t *testing.T) *receiver {
	t.Helper()
	r := &receiver{hostedBox: newBox(t).hostFake(""), key: []byte("a made-up key of thirty-two byte"), requests: make(chan *webhookPost, 16)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		post := &webhookPost{header: request.Header, status: make(chan int, 1)}
		post.body, _ = io.ReadAll(request.Body) // a part of it fails the signature
		if request.URL.Path != "/hook" {
			t.Errorf("a redirect was followed")
		}
		r.requests <- post
		select {
		case status := <-post.status:
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
		case <-request.Context().Done():
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	r.keepSecret("whsec_" + base64.StdEncoding.EncodeToString(r.key))
	r.reconfigure(fmt.Sprintf(`announce: {webhook: {url: %q, secretFile: "secret"}}`, server.URL+"/hook?token=in-the-url"))
	return r
}

func (r *receiver) keepSecret(text string) {
	must(r.t, os.WriteFile(filepath.Join(r.home, "secret"), []byte(text+"\n"), 0o600))
}

// next returns the next post, once the specification's own library has verified it.
func (r *receiver) next() *webhookPost {
	r.t.Helper()
	select {
	case post := <-r.requests:
		verifier, err := standardwebhooks.NewWebhookRaw(r.key)
		must(r.t, err)
		must(r.t, verifier.Verify(post.body, post.header))
		must(r.t, json.Unmarshal(post.body, post))
		return post
	case <-time.After(patience):
		r.t.Fatal("nothing was posted")
		return nil
	}
}

func (r *receiver) awaitNoPosts() {
	r.t.Helper()
	db := r.database()
	eventually(r.t, "the posts to be through", func() bool {
		var left int
		must(r.t, db.QueryRow(`SELECT count(*) FROM posts`).Scan(&left))
		return left == 0
	})
	equal(r.t, "further posts", len(r.requests), 0)
}

func TestAnAnnouncementIsPostedUntilItIsTaken(t *testing.T) {
	r := newReceiver(t)
	pause, _, resume := r.pause()
	child := r.mcp().spawn(pause+"@@say forty-two", obj{"label": "survey"})
	resume()
	first, notice := r.next(), r.announcementOf(child.RunID)
	equal(t, "the id", first.header.Get("webhook-id"), notice.ID)
	data := first.Data
	equal(t, "the post", spaced(first.Type, data.SessionKey, data.ChildSessionKey, data.RunID, data.Label, data.Status, data.Reply, data.Text),
		spaced("subagent.ended", testSession, child.SessionKey, child.RunID, "survey", "succeeded", "forty-two", notice.Text))

	r.crash() // while it waits for the answer
	r.daemon()
	for _, status := range []int{http.StatusTemporaryRedirect, http.StatusNoContent} {
		again := r.next()
		equal(t, "the post", again.header.Get("webhook-id")+string(again.body), notice.ID+string(first.body))
		again.status <- status
	}
	r.awaitNoPosts()
	equal(t, "the delivery", r.taskOfRun(child.RunID).DeliveryStatus, "session_queued")
}

func TestAWebhookIsGivenUpOn(t *testing.T) {
	r := newReceiver(t)
	m := r.mcp()
	unwanted := m.spawn("@@say x", awaited)
	r.next().status <- http.StatusGone
	r.awaitDelivery(unwanted.RunID, "failed")

	refused := m.spawn("@@say y")
	r.next()
	r.crash()
	r.alterDatabase(`UPDATE posts SET attempts = 35`)
	r.daemon()
	r.next().status <- http.StatusInternalServerError
	r.awaitDelivery(refused.RunID, "failed")
	r.awaitNoPosts()
	contains(t, r.cli("tasks", "audit").stdout, "its webhook gave up")
	log, err := os.ReadFile(r.dir().Log())
	must(t, err)
	contains(t, string(log), "answered 500")
	omits(t, string(log), "in-the-url")
}

func TestRepliesArePostedOnRequest(t *testing.T) {
	r := newReceiver(t)
	r.keepSecret(string(r.key))
	deliver := obj{"deliver": true}
	r.say("main", "@@say not asked for")
	r.say("main", "@@say NO_REPLY", deliver)
	r.say("subagent:x", "@@say a child's own", deliver)
	hold, release := r.hold()
	id := r.send("main", inBackground(hold+"; echo built")+"@@say started\n@@later say it is built", deliver)
	for _, want := range []string{"started", "it is built"} {
		post := r.next()
		equal(t, "the post", spaced(post.Type, post.Data.SessionKey, post.Data.Text), "agent.replied agent:main:main "+want)
		if post.status <- http.StatusOK; want == "started" {
			r.awaitDelivery(id, "delivered")
			release()
		}
	}
	r.awaitNoPosts()
}
