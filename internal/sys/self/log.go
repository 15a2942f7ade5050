package self

import (
	"encoding/json"
	"os"
	"time"
)

// LogError writes a line of the daemon's log to standard error, for the roles that are too small to import log/slog.
func LogError(role, message string, cause error) {
	_ = json.NewEncoder(os.Stderr).Encode(struct { // there is nowhere else to say it
		Time    time.Time `json:"time"`
		Level   string    `json:"level"`
		Message string    `json:"msg"`
		Process string    `json:"process"`
		PID     int       `json:"pid"`
		Error   string    `json:"error"`
	}{time.Now(), "ERROR", message, role, os.Getpid(), cause.Error()})
}
