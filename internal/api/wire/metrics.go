package wire

// GetMetrics is the operation behind GET /metrics.
const GetMetrics = "daemon.metrics"

// Metrics is the result of daemon.metrics.
type Metrics struct {
	// Text is in Prometheus's text format.
	Text string `json:"text"`
}
