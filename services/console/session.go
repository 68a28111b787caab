package console

import (
	"crypto/rand"
	"crypto/subtle"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// maxClockSkew limits how far ahead of this console's clock a session may have begun. Another console may have begun it.
const maxClockSkew = time.Minute

// session is the content of the sealed session cookie. On every request the console asks the API whether the key is
// still valid and whether the session has been signed out.
//
// Browsers hold cookies across an upgrade, so the JSON names of the fields must not change.
type session struct {
	// Secret is the secret of the key that the person signed in with. After single sign-on it is empty, Person is set,
	// and the rest is in a signOn.
	Secret string
	Person api.Subject `json:",omitzero"`
	// ID identifies the session when it is signed out, and encodes the time at which it began.
	ID string
	// KeyID is the key that the session began with.
	KeyID string
	// ClockCorrections is the number of clock jumps that the log had recorded when the session began.
	ClockCorrections int
	// CSRFToken must come back in every form.
	CSRFToken string `json:"Token"`
}

func newSession(now time.Time) session {
	return session{ID: ident.NewAt("ses_", now), CSRFToken: rand.Text()}
}

func (s *session) isSingleSignOn() bool { return s.Person != api.Subject{} }

// checkMaySignIn refuses a key that has no operator's scope, such as an agent's.
func checkMaySignIn(key *api.Key) error {
	if !key.Root && !slices.ContainsFunc(key.Scopes, scope.IsOperator) {
		return api.CodeForbidden.Problemf("that is an agent's key; the console needs one with an admin or approval scope")
	}
	return nil
}

// checkCurrent returns an unauthorized error if the session has to end, given the key that the API now finds for it.
func (s *session) checkCurrent(key *api.Key, now time.Time) error {
	// When a person's key ends, their email leads to their next key, which may have other scopes or another tenant.
	if key.KeyID != s.KeyID {
		return api.CodeUnauthorized.Problemf("the key of this session has ended")
	}
	// The cookie's expiry cannot be trusted if it was set by a clock that was wrong.
	beganInFuture := ident.TimeOf(s.ID).Sub(now) > maxClockSkew
	if beganInFuture || key.ClockCorrections != s.ClockCorrections {
		return api.CodeUnauthorized.Problemf("the clock has jumped since this session began")
	}
	return nil
}

// checkCSRFToken refuses a form that does not carry the session's token.
func (s *session) checkCSRFToken(posted string) error {
	if subtle.ConstantTimeCompare([]byte(posted), []byte(s.CSRFToken)) != 1 {
		return api.CodeForbidden.Problemf("that form was not from this sign-in, so nothing was done; send it again")
	}
	return nil
}

// afterSignIn returns where to send a person who has signed in. Anyone can put next in a link, so it is followed only
// if it is a page of the console.
func afterSignIn(next string) string {
	if !strings.HasPrefix(next, basePath) || strings.Contains(next, "..") {
		return basePath
	}
	return next
}

// hasAnyScope reports whether a key has one of the scopes. The console uses it only to hide what the API would refuse,
// never to grant access.
func hasAnyScope(key *api.Key, scopes ...string) bool {
	return key.Root || slices.ContainsFunc(scopes, func(wanted string) bool { return slices.Contains(key.Scopes, wanted) })
}
