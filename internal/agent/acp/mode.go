package acp

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

const (
	// askingMode is what agents call the mode in which they ask before they act.
	askingMode = "default"
	// planningMode allows less than askingMode, so an agent may go into it by itself.
	planningMode = "plan"
	// maxModeSwitches bounds how often drover switches back an agent that keeps leaving askingMode.
	maxModeSwitches = 100
	// switchPrefix begins the JSON of the id of a request that switches an agent back.
	switchPrefix = `"mode `
)

// modeSwitch is how an agent is put into askingMode. The zero value is for an agent without that mode.
type modeSwitch struct {
	Method   string `json:"method"`
	ConfigID string `json:"configId,omitempty"`
}

func (s modeSwitch) params(sessionID string) sessionCall {
	if s.ConfigID != "" {
		return sessionCall{SessionID: sessionID, ConfigID: s.ConfigID, Value: askingMode}
	}
	return sessionCall{SessionID: sessionID, ModeID: askingMode}
}

// chooseMode puts the agent into askingMode, if it has that mode. ACP is replacing
// modes with config options, so an agent may offer either.
func (l *launch) chooseMode(ctx context.Context, session sessionResult) error {
	l.state.ModeSwitch = modeSwitch{}
	asks := true
	option := session.selector("mode")
	if option != nil && slices.Contains(values(option.Choices), askingMode) {
		l.state.ModeSwitch = modeSwitch{Method: "session/set_config_option", ConfigID: option.ID}
		asks = option.Current == askingMode
	}
	if asks && slices.Contains(session.Modes.Available, mode{askingMode}) {
		l.state.ModeSwitch = modeSwitch{Method: "session/set_mode"}
		asks = session.Modes.Current == askingMode
	}
	if asks {
		return nil
	}
	return l.call(ctx, l.state.ModeSwitch.Method, l.state.ModeSwitch.params(l.state.SessionID), &struct{}{})
}

// keepAsking sees each line of a warm agent, in a turn or between turns, and switches the agent back if it has left
// askingMode. It does not wait for the answer, which is a later line. After an error the agent must be stopped.
func (c *conversation) keepAsking(ctx context.Context, next line) (switched bool, err error) {
	if next.Error != nil && strings.HasPrefix(string(next.ID), switchPrefix) {
		return false, fmt.Errorf("the agent left the mode in which it asks, and refused to go back: %w", next.Error)
	}
	now := c.modeIn(next)
	if now == "" || now == askingMode || now == planningMode || c.state.ModeSwitch.Method == "" {
		return false, nil
	}
	c.state.ModeSwitches++
	if c.state.ModeSwitches > maxModeSwitches {
		return false, fmt.Errorf("the agent keeps leaving the mode in which it asks, for %.40q", now)
	}
	id := fmt.Sprintf(`%s%d"`, switchPrefix, next.start) // the next daemon finds the same, so it is sent once
	c.link.send(ctx, id, outgoing{
		ID:     json.RawMessage(id),
		Method: c.state.ModeSwitch.Method,
		Params: c.state.ModeSwitch.params(c.state.SessionID),
	})
	return true, nil
}

// modeIn returns the mode that a line says the session is in, or "".
func (c *conversation) modeIn(next line) string {
	var n notification[modeUpdate]
	if next.Method != "session/update" || decodeLoosely(next.Params, &n) != nil || n.SessionID != c.state.SessionID {
		return ""
	}
	switch n.Update.Kind {
	case "current_mode_update":
		return n.Update.Mode
	case "config_option_update":
		if option := (sessionResult{Options: n.Update.Options}).selector("mode"); option != nil {
			return option.Current
		}
	}
	return ""
}
