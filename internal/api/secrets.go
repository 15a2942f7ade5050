package api

import "github.com/drover/drover/internal/mask"

// Secrets are the values to keep out of whatever is shown of the caller's text.
func (c *Call) Secrets() *mask.Set {
	return mask.NewSet(c.Config.Secrets(c.Settings, c.Env.Get("HOME"), c.Env))
}
