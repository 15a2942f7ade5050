package httpserver

import (
	"io"
	"net/http"

	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/server/metrics"
)

// metrics adapts daemon.metrics to a scraper.
func (s *server) metrics(w http.ResponseWriter, r *http.Request) {
	request, err := readRequest(w, r)
	if err != nil {
		refuse(w, wire.RefusalOf(err))
		return
	}
	request.Operation = wire.GetMetrics
	response := s.table.Invoke(r.Context(), request, nil)
	if response.Refusal != nil {
		refuse(w, response.Refusal)
	} else {
		w.Header().Set("Content-Type", metrics.ContentType)
		_, err = io.WriteString(w, response.Result.(wire.Metrics).Text)
	}
	response.Done(err == nil)
}
