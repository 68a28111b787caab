package registry

import (
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

// state is the same catalog that every service keeps. The registry folds each change as soon as it is decided, so that
// the next command sees it.
type state struct {
	*catalog.Catalog
	history history
	// bindings are those of the last policy that the root key applied. A policy that another key applies may use only
	// these destinations; see bind.go.
	bindings    policy.Bindings
	pastEntries pastEntries
	notices     notices
	delegations delegationQuotas
	sessions    sessions

	retentions retentions
	names      userNames
	// revokedHolders holds the last revocation of each identity's key. It is never forgotten, because nothing limits the
	// age of a token.
	revokedHolders map[digest]catalog.Cutoff
	// frozenIdentities holds those of the freezes in force, by the freeze's id.
	frozenIdentities map[string]frozenIdentity
	// identityKeys and revokedUsers count the catalog's entries of those kinds.
	identityKeys, revokedUsers fair.Count
}

func newState() *state {
	return &state{
		Catalog:          catalog.New(),
		pastEntries:      pastEntries{},
		delegations:      newDelegationQuotas(),
		retentions:       retentions{byKey: map[string]retention{}},
		names:            userNames{owners: map[digest][]nameOwner{}},
		revokedHolders:   map[digest]catalog.Cutoff{},
		frozenIdentities: map[string]frozenIdentity{},
		sessions:         newSessions(),
	}
}

// Apply folds one of the registry's own events.
func (s *state) Apply(event events.Event) error {
	previous := s.Policy
	s.applyBeforeFold(event.Data)
	if err := s.Fold(event); err != nil {
		return err
	}
	s.foldSessions(event)
	s.noticeExpiries(event.Time)
	switch data := event.Data.(type) {
	case *events.PolicyApplied:
		if !data.KeepsBindings {
			s.bindings = s.Policy.Document.Bindings()
		}
		changes := observeChanges(previous.Document.Observe, s.Policy.Document.Observe, event.Time)
		s.pastEntries.fold(changes, data, event.Time)
		s.notices.schedule(changes, data.By, event.Time)
		s.replanForgetting(event.Time)
	case *events.KeyCreated:
		s.applyCreated(s.Key(data.KeyID), event.Time)
	case *events.KeyClaimed:
		s.names.bind(nameClaim(data))
	case *events.KeyRenewed:
		s.planForgetting(s.Key(data.KeyID), event.Time)
	case *events.KeyRevoked:
		s.applyRevoked(s.Key(data.KeyID), event.Time)
	case *events.KeySignedOut:
		s.keepForSignOut(data.By.KeyID, event.Time)
	case *events.FreezeSet:
		if key := s.Key(data.KeyID); key != nil && key.IsRenewable() {
			s.frozenIdentities[data.FreezeID] = frozenIdentity{key.KeyID, holderOf(key.KeyCreated)}
		}
	case *events.FreezeLifted:
		delete(s.frozenIdentities, data.FreezeID)
	case *events.ObserveEnding:
		s.notices.remove(data.Observe, endsSoon)
	case *events.ObserveEnded:
		if data.Early {
			s.notices.remove(data.Observe, endedEarly)
		} else {
			s.notices.remove(data.Observe, endsSoon, endedOnTime)
		}
	}
	return nil
}

// applyBeforeFold handles the events for which it matters what the catalog held before.
func (s *state) applyBeforeFold(data events.Data) {
	switch data := data.(type) {
	case *events.KeysForgotten:
		s.forgetKeys(data.KeyIDs)
	case *events.UserRevoked:
		s.names.release(data)
		if !s.HasRevokedUser(data) {
			s.revokedUsers.Add(data.Tenant, 1)
		}
	}
}

func (s *state) applyCreated(key *catalog.Key, now time.Time) {
	s.planForgetting(key, now)
	switch {
	case key.IsDelegated():
		s.countDelegation(key, now)
	case key.IsRenewable():
		s.identityKeys.Add(key.Tenant, 1)
		s.names.bind(key.KeyCreated)
	}
}

// applyRevoked notes the revocation of a key, which may be nil.
func (s *state) applyRevoked(key *catalog.Key, now time.Time) {
	s.planForgetting(key, now)
	if key != nil && key.IsRenewable() {
		s.revokedHolders[holderOf(key.KeyCreated)] = catalog.Cutoff{Version: key.RevokedVersion, At: now}
	}
}

// Observe notes the log positions of policies, which are not known until they have been committed.
func (s *state) Observe(commit *events.Commit) error { return s.history.observe(commit) }

// Due returns the next event about the end of an entry under observe, or else one that forgets keys, or nil.
func (s *state) Due(now time.Time) events.Data {
	if notice := s.notices.due(now); notice != nil {
		return notice
	}
	return s.dueForgetting(now)
}

// revision returns the next registry version, attributed to an actor.
func (s *state) revision(by events.Actor) events.Revision {
	return events.Revision{Version: s.Version + 1, By: by}
}
