package approval

import (
	"encoding/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/internal/eventlog/memlog"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
)

// Offline runs the approval service's rules over a log in memory, for tests of a policy. It posts no cards.
type Offline struct {
	state    *state
	log      *memlog.Writer
	digester *keyring.Digester
}

// NewOffline joins a log, with a state that starts from the given catalog and then owns it.
func NewOffline(log *memlog.Log, start *catalog.Catalog, digester *keyring.Digester) *Offline {
	s := newState()
	s.Catalog = start
	return &Offline{state: s, log: log.Join(events.Approval, s), digester: digester}
}

// Vote approves or denies with the key of a person who has seen the current arguments. changes is a JSON object with
// the new values of an edit, or nil. A vote that is refused changes nothing.
func (o *Offline) Vote(keyID, approvalID string, verdict api.VoteVerdict, changes json.RawMessage) error {
	now := o.log.Now()
	vote := &action{approvalID: approvalID, kind: actionKind(verdict), by: personWithKey(keyID)}
	vote.sawCurrent = func(*approval) bool { return true }
	result := o.state.decide(vote, now)
	if result.refusal == nil && changes != nil {
		if err := o.addEdit(vote, changes); err != nil {
			return err
		}
		result = o.state.decide(vote, now)
	}
	return o.record(result)
}

// addEdit stores the call's arguments with the changes, and adds that edit to a vote, unless nothing changes.
func (o *Offline) addEdit(vote *action, changes json.RawMessage) error {
	a, by, err := o.state.resolve(vote, o.log.Now())
	if err != nil {
		return err
	}
	current := o.log.Get(a.currentArguments().ArgumentsRef)
	edited, err := o.state.view(a, o.log.Now()).applyChanges(current, preview.Members(changes))
	if edited != nil {
		vote.edit = &events.Edit{User: by.User, ArgumentsDigest: o.digester.Digest(a.Tenant, edited.SHA256), ArgumentsRef: o.log.Put(edited.raw)}
	}
	return err
}

// VoteStanding approves a call together with further ones, on the given terms. A vote that is refused changes nothing.
func (o *Offline) VoteStanding(keyID, approvalID string, terms api.StandingTerms) error {
	vote := &action{approvalID: approvalID, kind: actionApprove, by: personWithKey(keyID), standing: &terms}
	vote.sawCurrent = func(*approval) bool { return true }
	return o.record(o.state.decide(vote, o.log.Now()))
}

// WithdrawStanding withdraws a standing approval.
func (o *Offline) WithdrawStanding(keyID, approvalID string) error {
	return o.record(o.state.withdrawStanding(approvalID, personWithKey(keyID), o.log.Now()))
}

func (o *Offline) record(result outcome) error {
	if result.refusal != nil {
		return result.refusal
	}
	return o.log.Record(result.events...)
}
