package registry

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// sessionSweepInterval is how often, at most, the sessions that have expired are forgotten.
const sessionSweepInterval = time.Minute

// session is a person's consent that a client act for them. It outlives its keys, which lapse while the client is idle.
type session struct {
	opened   *events.SessionOpened
	openedAt time.Time
	// keyID and user are those of the newest secret.
	keyID, user string
	// generation is that of the refresh token in force. It is 0 until the code has been redeemed.
	generation  int
	refreshedAt time.Time
	// secrets has the newest secret last. The earlier ones may have expired.
	secrets []events.SessionSecret
}

func (s *session) hasExpired(now time.Time) bool {
	isUnclaimed := s.generation == 0 && now.Sub(s.openedAt) >= commands.CodeLifetime
	return isUnclaimed || !now.Before(s.opened.ExpiresAt)
}

func (s *session) newestSecret() events.SessionSecret { return s.secrets[len(s.secrets)-1] }

func (s *session) validSecrets(now time.Time) []events.SessionSecret {
	return slices.DeleteFunc(slices.Clone(s.secrets), func(secret events.SessionSecret) bool { return !now.Before(secret.ExpiresAt) })
}

// sessions holds the sessions that have not ended.
type sessions struct {
	byID map[string]*session
	// byPerson has the ids of each person's sessions.
	byPerson  map[api.Subject][]string
	perTenant map[string]int
	sweptAt   time.Time
}

func newSessions() sessions {
	return sessions{byID: map[string]*session{}, byPerson: map[api.Subject][]string{}, perTenant: map[string]int{}}
}

// find returns nil for a session that is unknown or has expired.
func (s *sessions) find(id string, now time.Time) *session {
	if found := s.byID[id]; found != nil && !found.hasExpired(now) {
		return found
	}
	return nil
}

func (s *sessions) of(person api.Subject) (found []*session) {
	for _, id := range s.byPerson[person] {
		found = append(found, s.byID[id])
	}
	return found
}

// foldSessions folds any event of the registry, after the catalog has.
func (s *state) foldSessions(event events.Event) {
	switch data := event.Data.(type) {
	case *events.SessionOpened:
		s.sessions.add(data, event.Time)
	case *events.SessionClaimed:
		if claimed := s.sessions.byID[data.SessionID]; claimed != nil {
			claimed.generation = 1
		}
	case *events.SessionRefreshed:
		if refreshed := s.sessions.byID[data.SessionID]; refreshed != nil {
			refreshed.generation++
			refreshed.refreshedAt = event.Time
			refreshed.keyID, refreshed.user = data.KeyID, data.User
			refreshed.secrets = append(refreshed.validSecrets(event.Time), data.Secret)
		}
	case *events.SessionEnded:
		s.sessions.forget(data.SessionID)
	case *events.KeyRevoked:
		if key := s.Key(data.KeyID); key != nil {
			s.sessions.forgetOfKey(key.Identity.Person, data.KeyID)
		}
	case *events.UserRevoked:
		s.sessions.forgetAll(func(each *session) bool { return data.Covers(each.opened.Tenant, each.user) })
	case *events.LogRecovered:
		// A commit that was lost may have ended any of them.
		s.sessions.forgetAll(func(*session) bool { return !data.LogIsWhole })
	}
	if event.Time.Sub(s.sessions.sweptAt) >= sessionSweepInterval {
		s.sessions.sweptAt = event.Time
		s.sessions.forgetAll(func(each *session) bool { return each.hasExpired(event.Time) })
	}
}

func (s *sessions) add(opened *events.SessionOpened, now time.Time) {
	s.byID[opened.SessionID] = &session{
		opened: opened, openedAt: now, refreshedAt: now, keyID: opened.KeyID, user: opened.User,
		secrets: []events.SessionSecret{opened.Secret},
	}
	s.byPerson[opened.Person] = append(s.byPerson[opened.Person], opened.SessionID)
	s.perTenant[opened.Tenant]++
}

func (s *sessions) forget(id string) {
	found := s.byID[id]
	if found == nil {
		return
	}
	person, tenant := found.opened.Person, found.opened.Tenant
	delete(s.byID, id)
	s.byPerson[person] = slices.DeleteFunc(s.byPerson[person], func(other string) bool { return other == id })
	if len(s.byPerson[person]) == 0 {
		delete(s.byPerson, person)
	}
	s.perTenant[tenant]--
	if s.perTenant[tenant] == 0 {
		delete(s.perTenant, tenant)
	}
}

func (s *sessions) forgetOfKey(person api.Subject, keyID string) {
	for _, each := range s.of(person) {
		if each.keyID == keyID {
			s.forget(each.opened.SessionID)
		}
	}
}

func (s *sessions) forgetAll(matches func(*session) bool) {
	for id, each := range s.byID {
		if matches(each) {
			s.forget(id)
		}
	}
}
