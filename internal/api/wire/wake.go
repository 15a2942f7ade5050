package wire

// AwaitWake is the operation behind a client's hook.
const AwaitWake = "inbox.wake"

// Wake is the arguments of inbox.wake.
type Wake struct {
	ClientPID int  `json:"clientPid,omitempty" doc:"The process that will be woken. Default: the caller."`
	Switched  bool `json:"switched,omitempty" doc:"That process has left the sessions for which it waited before."`
	Schedules bool `json:"schedules,omitempty" doc:"Wait for the session's schedules too."`
	Preferred bool `json:"preferred,omitempty" doc:"Only another preferred call of that process replaces this one."`
	Alone     bool `json:"alone,omitempty" doc:"The client has no sub-agent of its own running, to leave notices to."`
}
