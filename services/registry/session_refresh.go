package registry

import (
	"errors"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	// refreshGrace is how long a refresh token that was replaced still gets the answer that replaced it. Real clients
	// send one token from several requests or processes at once, and retry when an answer is lost.
	//remit:limit Identity | duration | The time in which a used refresh token gets the same answer again | Using it ends the session
	refreshGrace = 2 * time.Minute
	// maxSessionSecrets limits how often a client can refresh, and so how much it can write to the log.
	//remit:limit Identity | count | Refreshes of one session within `key_ttl`
	maxSessionSecrets = 100
)

// checkRefreshToken decides what a refresh token is good for. The outcome is zero if the token is the one in force. If
// it has just been replaced, the outcome is that of the refresh which replaced it. Any other token has been copied, and
// nobody can tell the thief from the owner, so the session ends (RFC 9700, section 4.14).
func (s *state) checkRefreshToken(token commands.SessionToken, now time.Time) ([]events.Data, sessionOutcome, error) {
	found := s.sessions.find(token.SessionID, now)
	switch {
	case found == nil || found.generation == 0:
		return nil, sessionOutcome{}, commands.ErrSessionEnded
	case token.Generation == found.generation-1 && now.Sub(found.refreshedAt) < refreshGrace:
		return nil, sessionOutcome{expiresAt: found.newestSecret().ExpiresAt}, nil
	case token.Generation != found.generation:
		refusal := api.CodeUnauthorized.Problemf("the refresh token has been used before, so its session has ended; sign in again")
		return []events.Data{found.end(sessionReused, now)}, sessionOutcome{refusal: refusal}, nil
	case len(found.validSecrets(now)) >= maxSessionSecrets:
		return nil, sessionOutcome{}, api.CodeOverloaded.Problemf("this session is refreshed too often; use each access token until it expires")
	default:
		return nil, sessionOutcome{}, nil
	}
}

// isPending reports whether checkRefreshToken has found the token in force, which has yet to be refreshed.
func (o sessionOutcome) isPending() bool { return o.refusal == nil && o.expiresAt.IsZero() }

// refreshSession applies the policy's rules to the claims that the provider has just given. If the rules refuse the
// person, the session ends.
func (s *state) refreshSession(result commands.RefreshResult, now time.Time) ([]events.Data, sessionOutcome, error) {
	caused, outcome, err := s.checkRefreshToken(result.Token, now)
	if err != nil || !outcome.isPending() {
		return caused, outcome, err
	}
	found := s.sessions.find(result.Token.SessionID, now)
	opened := found.opened
	caused, key, err := s.issueKey(commands.KeyIssue{
		Subject: signedInAt(result.Claims, found.openedAt), SecretSHA256: result.SecretSHA256, Audience: opened.Audience, NotAfter: opened.ExpiresAt,
	}, now)
	if err == nil && (key.Identity.Person != opened.Person || key.Tenant != opened.Tenant) {
		err = errors.New("the person no longer belongs to the tenant that they consented to")
	}
	if isTemporary(err) {
		return nil, sessionOutcome{}, err
	}
	if err != nil {
		refusal := api.CodeUnauthorized.Problemf("the session has ended: %v", err)
		return []events.Data{found.end(sessionRefused, now)}, sessionOutcome{refusal: refusal}, nil
	}
	refreshed := &events.SessionRefreshed{
		SessionID: opened.SessionID, KeyID: key.KeyID, Tenant: key.Tenant, User: key.User,
		Secret: events.SessionSecret{SHA256: result.SecretSHA256, ExpiresAt: key.ExpiresAt},
	}
	return append(caused, refreshed), sessionOutcome{expiresAt: key.ExpiresAt}, nil
}

func isTemporary(err error) bool {
	problem, isProblem := errors.AsType[*api.Problem](err)
	return isProblem && (problem.Code == api.CodeOverloaded || problem.Code == api.CodeUnavailable)
}
