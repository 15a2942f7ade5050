package hosting

import (
	"math"
	"os"

	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/config"
)

// Reach returns the session that a caller names, if it may act on it.
func Reach(call *api.Call, name string) (sessionkey.Key, error) {
	key := sessionkey.Parse(name, call.Session.Agent())
	if len(key) > 2*maxName {
		return "", wire.Refuse(wire.Invalid, "the session's key is longer than %d bytes", 2*maxName)
	}
	if !call.Sees(string(key)) {
		return "", wire.Refuse(wire.Denied, "the session %.200q is not this caller's", key)
	}
	return key, nil
}

// OriginOf returns what a new session takes from a caller.
func OriginOf(call *api.Call) (Origin, error) {
	if info, err := os.Stat(call.Dir); err != nil || !info.IsDir() {
		return Origin{}, wire.Refuse(wire.Invalid, "the caller's folder %.300s does not exist", call.Dir)
	}
	return Origin{
		Dir: call.Dir, Umask: call.Umask, Limits: call.Limits, Env: call.Env,
		Secrets: call.KnownSecrets(), Rights: call.InheritedRights(),
	}, nil
}

// Lifetime sets a run's timeout from an argument, in seconds, or else from the configuration.
func (r *RunInfo) Lifetime(argument string, seconds *float64, settings config.Hosting) error {
	switch {
	case seconds == nil:
		r.TimeoutMs = settings.RunTimeout.Milliseconds()
		r.Timer = defaultTimer
	case *seconds < 0:
		return wire.Refuse(wire.Invalid, "%s must be seconds, or 0 for no limit, not %v", argument, *seconds)
	default:
		r.TimeoutMs = int64(math.Ceil(min(*seconds, math.MaxInt32) * 1000))
		r.Timer = "its " + argument + " argument"
	}
	return nil
}
