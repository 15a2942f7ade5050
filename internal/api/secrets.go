package api

import (
	"slices"
	"strings"

	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/keeper/mask"
)

// KnownSecrets returns the caller's secrets, with those among some more NAME=value entries.
func (c *Call) KnownSecrets(env ...string) []mask.Secret {
	all := slices.Clip(c.Env)
	for _, entry := range env {
		if !slices.Contains(c.Env, entry) { // most of a command's entries are its caller's
			all = append(all, entry)
		}
	}
	return c.Config.Secrets(c.Settings, c.Env.Get("HOME"), all)
}

// Secrets are the values to keep out of whatever is shown of the caller's text.
func (c *Call) Secrets() *mask.Set { return mask.NewSet(c.KnownSecrets()) }

// RefusePlaceholders refuses a text that has the placeholder of one of the
// caller's secrets, or of a secret in names. A model that writes back a file that
// it has read would otherwise replace the secret with its placeholder.
func (c *Call) RefusePlaceholders(what, text string, names ...string) error {
	if !mask.HasPlaceholder(text) {
		return nil
	}
	for _, name := range slices.Concat(names, mask.Names(c.KnownSecrets())) {
		if placeholder := mask.Placeholder(name); strings.Contains(text, placeholder) {
			return wire.Refuse(wire.Invalid,
				"%s has %s, which only stands for a secret in what you are shown, so nothing was done. "+
					`Use the variable, as in "$%s", or change only the lines of a file that do not hold the secret`,
				what, placeholder, name)
		}
	}
	return nil
}
