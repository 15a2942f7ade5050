package httpserver

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api/wire"
)

const (
	eventsPath      = wire.Prefix + "events"
	eventsType      = "text/event-stream"
	lastEventHeader = "Last-Event-ID"
)

// events adapts events.watch to server-sent events.
func (s *server) events(w http.ResponseWriter, r *http.Request) {
	request, err := readRequest(w, r)
	var arguments wire.Events
	if last := r.Header.Get(lastEventHeader); err == nil && last != "" {
		if arguments.After, err = strconv.ParseInt(last, 10, 64); err != nil {
			err = wire.Refuse(wire.Invalid, "Last-Event-ID must be the id of an event, not %.40q", last)
		}
		arguments.After = max(arguments.After, 1) // 0 asks for all that is kept
	}
	if err == nil {
		request.Operation = wire.WatchEvents
		request.Body, err = json.Marshal(arguments)
	}
	if err != nil {
		refuse(w, wire.RefusalOf(err))
		return
	}
	opened := false
	response := s.table.Invoke(r.Context(), request, func(item any) error {
		event := item.(drover.Event)
		data, err := json.Marshal(event)
		if err != nil {
			return err
		}
		if opened {
			fmt.Fprintf(w, "id: %d\nevent: %s\ndata: %s\n\n", event.ID, event.Type, data)
		} else { // no event, but the id to resume from
			beginStream(w, eventsType)
			fmt.Fprintf(w, "id: %d\n\n", event.ID)
			opened = true
		}
		return http.NewResponseController(w).Flush()
	})
	if !opened && response.Refusal != nil {
		refuse(w, response.Refusal)
	}
	response.Done(opened)
}
