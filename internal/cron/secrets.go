package cron

import (
	"slices"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/keeper/mask"
	"github.com/drover/drover/internal/ledger/store"
)

// maskedPayload returns a schedule's payload as it is shown.
func (r *record) maskedPayload() drover.Payload {
	p, secrets := r.Payload, mask.NewSet(slices.Concat(r.Secrets, r.Assigned))
	p.Text = secrets.Text(p.Text)
	p.Message = secrets.Text(p.Message)
	p.Command = secrets.Text(p.Command)
	return p
}

// unmask lets a caller send back the payload that it was shown, and refuses any other text with a placeholder.
func (r *record) unmask(call *api.Call, changes drover.Payload) (drover.Payload, error) {
	shown := r.maskedPayload()
	if changes.Text == shown.Text {
		changes.Text = r.Payload.Text
	}
	if changes.Message == shown.Message {
		changes.Message = r.Payload.Message
	}
	if changes.Command == shown.Command {
		changes.Command = r.Payload.Command
	}
	names := mask.Names(slices.Concat(r.Secrets, r.Assigned))
	return changes, call.RefusePlaceholders("command", changes.Command, names...)
}

// noteSecrets finds the secrets in a payload that a caller has just given.
func (r *record) noteSecrets(call *api.Call) {
	r.Secrets = mask.Within(slices.Concat(r.Secrets, call.KnownSecrets()), content(r.Payload))
	r.Assigned = nil
	if call.Settings.MaskSecrets {
		r.Assigned = mask.FromCommand(r.Payload.Command)
	}
}

// dropSecrets removes the secrets of a schedule that will not fire again. It keeps
// their names, so that the payload is refused, and never run with placeholders in it.
func (r *record) dropSecrets() {
	r.Payload = r.maskedPayload()
	names := mask.Names(slices.Concat(r.Secrets, r.Assigned))
	r.Secrets, r.Assigned = nil, nil
	for _, name := range names {
		r.Secrets = append(r.Secrets, mask.Secret{Name: name})
	}
}

// holdsSecrets reports whether the payload has a secret in clear.
func (r *record) holdsSecrets() bool {
	return len(r.Assigned) > 0 || slices.ContainsFunc(r.Secrets, func(s mask.Secret) bool { return s.Value != nil })
}

// upgrade takes the secrets of a record that has only the masked form of its command.
func (r *record) upgrade() {
	if r.MaskedCommand != "" && r.Payload.Command != "" {
		r.Secrets = mask.Recover(r.Payload.Command, r.MaskedCommand)
	}
	r.MaskedCommand = ""
}

// keepCallersSecrets has the runs of a schedule mask all of its caller's secrets, for as long as this daemon lives.
func (s *Scheduler) keepCallersSecrets(tx *store.Tx, id string, call *api.Call) {
	if secrets := call.KnownSecrets(); len(secrets) > 0 {
		tx.OnCommit(func() { s.callersSecrets.Store(id, secrets) })
	}
}

// secretsOf returns what a run masks besides the secrets of its own environment and command.
func (s *Scheduler) secretsOf(r *record) []mask.Secret {
	kept, _ := s.callersSecrets.Load(r.ID)
	callers, _ := kept.([]mask.Secret)
	return slices.Concat(r.Secrets, callers)
}

// retireSecrets keeps a record that is about to be stored from holding a secret for longer than its runs need it.
func (s *Scheduler) retireSecrets(tx *store.Tx, r *record) {
	if r.RetiredAt == 0 || r.Live != nil {
		return
	}
	tx.OnCommit(func() { s.callersSecrets.Delete(r.ID) })
	if r.holdsSecrets() {
		r.dropSecrets()
		tx.DeletesPrivateText()
	}
}
