package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/sys/home"
	"github.com/drover/drover/internal/testing/testenv"
)

// serverSentEvents opens GET /v1/events. Its first block has only an id, and comes as the event open.
func (b *ledgerBox) serverSentEvents(headers map[string]string) (next func() drover.Event) {
	b.t.Helper()
	b.daemon()
	response := b.rawRequest("GET", "/v1/events", "", headers) //nolint:bodyclose // it is closed with the test
	equal(b.t, "the content type", response.Header.Get("Content-Type"), "text/event-stream")
	equal(b.t, "whether a proxy may buffer it", response.Header.Get("X-Accel-Buffering"), "no")
	lines := bufio.NewScanner(response.Body)
	return func() drover.Event {
		b.t.Helper()
		fields := map[string]string{}
		for lines.Scan() && lines.Text() != "" {
			name, value, _ := strings.Cut(lines.Text(), ": ")
			fields[name] = value
		}
		must(b.t, lines.Err())
		event := drover.Event{Type: drover.EventOpen}
		must(b.t, json.Unmarshal([]byte(fields["id"]), &event.ID))
		if fields["data"] != "" {
			must(b.t, json.Unmarshal([]byte(fields["data"]), &event))
			equal(b.t, "the event's fields", fields["id"]+" "+fields["event"], fmt.Sprint(event.ID, " ", event.Type))
		}
		return event
	}
}

func TestServerSentEventsResumeFromLastEventID(t *testing.T) {
	b := newLedgerBox(t)
	b.ended(b.spawn(testSession, "true"))
	next := b.serverSentEvents(nil)
	b.expectEvents(next, "open")
	id := b.spawn(testSession, "read a; exit 1")
	running := next()
	equal(t, "the first change", gist(running), "task "+id+" running")
	b.crash()
	_, err := b.op.Submit(b.ctx(), id, "", drover.Until{})
	must(t, err)
	b.ended(id)

	next = b.serverSentEvents(map[string]string{"Last-Event-ID": fmt.Sprint(running.ID)})
	must(t, b.op.Acknowledge(b.ctx(), b.inbox()[0].ID))
	b.expectEvents(next, "open", "task "+id+" failed", "notice "+id, "ack "+id)
	refused := b.rawRequest("GET", "/v1/events", "", map[string]string{"Last-Event-ID": "x"})
	defer refused.Body.Close()
	equal(t, "the status for a bad id", refused.StatusCode, http.StatusBadRequest)
}

func TestTheEventIteratorGoesOnAcrossACrashAndShowsAnAgentItsOwn(t *testing.T) {
	b := newLedgerBox(t)
	all, _ := b.follow(b.op, 0)
	own, _ := b.follow(b.as("agent:b:one"), 0)
	first := b.spawn("agent:a:one", "read a")
	b.expectEvents(all, "task "+first+" running")
	b.crash()
	second := b.spawn("agent:b:two", "true")
	b.expectEvents(all, "task "+second+" running", "task "+second+" succeeded")
	b.expectEvents(own, "task "+second+" running", "task "+second+" succeeded")
}

func TestASlowReaderHoldsNobodyUpAndIsToldOfAGap(t *testing.T) {
	testenv.Slow(t, "its inputs are large")
	b := newLedgerBox(t)
	slow, from := b.follow(b.op, 0)
	const more = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
		INSERT INTO events (session, body) SELECT 'agent:main:test', '{"type":"ack"}' FROM n`
	// Far more than a socket holds, and then enough for the next event to trim the oldest.
	b.alterDatabase(more, 15_000)
	first := b.ended(b.spawn(testSession, "true")).SourceID
	equal(t, "the first of them", slow().ID, from+1)
	const behind, written = 45_000, 15_000 + 2
	filler := behind + (255-(from+written+behind)%256)%256
	b.alterDatabase(more, filler)
	last := b.ended(b.spawn(testSession, "true")).SourceID
	equal(t, "the tasks", b.tasksOf(b.op, drover.TaskFilter{}), spaced(last, first))

	gaps, previous := 0, from+1
	for event := slow(); gist(event) != "task "+last+" succeeded"; event = slow() {
		if event.Type == drover.EventGap {
			gaps++
		} else if event.ID != previous+1 {
			t.Fatalf("event %d follows %d with no gap", event.ID, previous)
		}
		previous = event.ID
	}
	equal(t, "the gaps", gaps, 1)

	ahead, _ := b.follow(b.op, previous+1000)
	b.expectEvents(ahead, "gap")
}

func TestTheEventIteratorOutlastsManyQuickCrashes(t *testing.T) {
	t.Parallel()
	dir := home.Dir(t.TempDir())
	address, release, err := home.SocketAddress(dir.Socket())
	must(t, err)
	defer release()
	listener, err := net.Listen("unix", address)
	must(t, err)
	// It stands for daemons that each die after one event.
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var from wire.Events
		_ = json.NewDecoder(r.Body).Decode(&from)
		fmt.Fprintf(w, `{"id": %d, "type": "ack"}`, from.After+1)
	})}
	go server.Serve(listener) //nolint:errcheck // it ends with Close
	defer server.Close()
	client, err := drover.Dial(drover.Options{Home: string(dir), Binary: "false"})
	must(t, err)
	defer client.Close()

	var last int64
	for event, err := range client.Events(t.Context(), 0) {
		must(t, err)
		equal(t, "the next id", event.ID, last+1)
		if last = event.ID; last == 70 {
			break
		}
	}
	equal(t, "the last id", last, 70)
}
