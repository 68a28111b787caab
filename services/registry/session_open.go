package registry

import (
	"maps"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/identity"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	// maxSessionsPerPerson limits the clients that act for one person. Most clients never sign out.
	//remit:limit Identity | count | Sessions of one person's clients | The one that was refreshed longest ago ends
	maxSessionsPerPerson = 50
	// maxSessionsPerTenant limits the sessions of all the people in one tenant.
	//remit:limit Identity | count | Sessions of the clients in one tenant
	maxSessionsPerTenant = 100_000
)

// The reasons of events.SessionEnded.
const (
	sessionSignedOut = "signed_out"
	sessionReused    = "reused"
	sessionRefused   = "refused"
	sessionReplaced  = "replaced"
)

// sessionOutcome is the result of a rule whose refusal may have to be recorded, by ending the session. A rule's error
// cannot serve for that, because it discards the events.
type sessionOutcome struct {
	// refusal is nil if the client gets a secret, which lasts until expiresAt.
	refusal   error
	expiresAt time.Time
}

// openSession returns the events that start a session, and when its first secret expires.
func (s *state) openSession(asked commands.SessionOpening, now time.Time) ([]events.Data, time.Time, error) {
	if s.sessions.byID[asked.SessionID] != nil {
		return nil, time.Time{}, api.CodeConflict.Problemf("the session has been opened already")
	}
	if !asked.Issue.NotAfter.After(now) {
		return nil, time.Time{}, api.CodeForbidden.Problemf("you signed in too long ago; start again from your application")
	}
	asked.Issue.Subject = signedInAt(asked.Issue.Subject, asked.SignedInAt)
	caused, key, err := s.issueKey(asked.Issue, now)
	if err != nil {
		return nil, time.Time{}, err
	}
	if key.Identity.Person == (api.Subject{}) || key.Tenant != asked.Tenant || key.Role != asked.Role {
		return nil, time.Time{}, api.CodeConflict.Problemf("your access has changed since the page was shown; start again from your application")
	}
	if others := s.sessions.of(key.Identity.Person); len(others) >= maxSessionsPerPerson {
		stalest := slices.MinFunc(others, func(a, b *session) int { return a.refreshedAt.Compare(b.refreshedAt) })
		caused = append(caused, stalest.end(sessionReplaced, now))
	} else if s.sessions.perTenant[key.Tenant] >= maxSessionsPerTenant {
		return nil, time.Time{}, api.CodeOverloaded.Problemf("this tenant has %d sessions, which is the limit", maxSessionsPerTenant)
	}

	opened := &events.SessionOpened{
		SessionID: asked.SessionID, KeyID: key.KeyID, Tenant: key.Tenant, User: key.User, Person: key.Identity.Person,
		Client: asked.Client, Audience: asked.Issue.Audience,
		Secret:    events.SessionSecret{SHA256: asked.Issue.SecretSHA256, ExpiresAt: key.ExpiresAt},
		ExpiresAt: key.ExpiresAt,
	}
	if asked.CanRefresh {
		opened.ExpiresAt = now.Add(commands.SessionLifetime)
	}
	return append(caused, opened), key.ExpiresAt, nil
}

// signedInAt returns the claims with the time of the sign-in at Remit, which issueKey compares with revocations. The
// provider's own times would not do: a refresh makes one of them new, and its single sign-on keeps the other old.
func signedInAt(claims identity.Claims, at time.Time) identity.Claims {
	dated := identity.Claims{}
	maps.Copy(dated, claims)
	dated["auth_time"] = float64(at.UnixMilli()) / 1000
	return dated
}

// claimSession redeems a session's code. A second redemption means that two parties have the code and its PKCE
// verifier, so it ends the session (RFC 6749, section 4.1.2).
func (s *state) claimSession(id string, now time.Time) ([]events.Data, sessionOutcome, error) {
	found := s.sessions.find(id, now)
	if found == nil {
		return nil, sessionOutcome{}, commands.ErrSessionEnded
	}
	if found.generation > 0 {
		refusal := api.CodeUnauthorized.Problemf("the code has been used before, so its session has ended; sign in again")
		return []events.Data{found.end(sessionReused, now)}, sessionOutcome{refusal: refusal}, nil
	}
	claimed := &events.SessionClaimed{SessionID: id, Tenant: found.opened.Tenant}
	return []events.Data{claimed}, sessionOutcome{expiresAt: found.newestSecret().ExpiresAt}, nil
}

// endSession returns no events if there is no such session.
func (s *state) endSession(asked commands.SessionEnd, now time.Time) []events.Data {
	found := s.sessions.find(asked.SessionID, now)
	if asked.SecretSHA256 != "" {
		found = s.sessionWithSecret(asked.SecretSHA256)
	}
	switch {
	case found == nil:
		return nil
	case asked.Refused:
		return []events.Data{found.end(sessionRefused, now)}
	default:
		return []events.Data{found.end(sessionSignedOut, now)}
	}
}

func (s *state) sessionWithSecret(hash string) *session {
	key := s.KeyWithSecret(hash)
	if key == nil {
		return nil
	}
	for _, each := range s.sessions.of(key.Identity.Person) {
		if slices.ContainsFunc(each.secrets, func(secret events.SessionSecret) bool { return secret.SHA256 == hash }) {
			return each
		}
	}
	return nil
}

// end returns the event that ends the session and its secrets.
func (s *session) end(reason string, now time.Time) *events.SessionEnded {
	ended := &events.SessionEnded{SessionID: s.opened.SessionID, KeyID: s.keyID, Tenant: s.opened.Tenant, Reason: reason}
	for _, secret := range s.validSecrets(now) {
		ended.SecretSHA256s = append(ended.SecretSHA256s, secret.SHA256)
	}
	return ended
}
