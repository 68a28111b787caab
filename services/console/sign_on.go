package console

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// signOn is the part of a session from single sign-on that changes. It is sealed, and kept by the gateway under the
// session's id. So the cookie stays small and is written only once, and all consoles see the same refresh token.
type signOn struct {
	// SessionID keeps one session's record from passing for another's.
	SessionID string
	// RefreshToken is the identity provider's. It is empty if the provider gave none.
	RefreshToken string

	commands.ConsoleAccess
	// Secret is the key's short-lived secret. It is unused if the access has an Email.
	Secret string
	// RecheckAt is when the provider must be asked again.
	RecheckAt time.Time
	// BusyUntil is set while a request asks the provider. Other requests wait for it, but no longer than this.
	BusyUntil time.Time
}

var errSessionEnded = api.CodeUnauthorized.Problemf("your sign-in has ended")

// errCannotRecheck ends a session whose provider gave no refresh token. Only the browser can then ask it again.
var errCannotRecheck = api.CodeUnauthorized.Problemf("your identity provider has to confirm your sign-in again")

// admitted returns the record with access that was asked for at the given time. The next check comes a little before the
// key lapses, so that a request which has begun can finish.
func (s signOn) admitted(access commands.ConsoleAccess, secret string, askedAt time.Time) signOn {
	lifetime := time.Duration(access.LifetimeMS) * time.Millisecond
	s.ConsoleAccess = access
	s.Secret = secret
	s.RecheckAt = askedAt.Add(lifetime - min(lifetime/4, requestTimeout))
	return s
}

// isByRule reports whether the key comes from a rule of the identity provider, and not from an operator.
func (s signOn) isByRule() bool { return s.Email == "" }

// mayContinueWith reports whether the session goes on with the key that a later check has found. A rule's key changes
// with the person's groups. But an open form must not end up in another tenant, and a key that an operator made must
// not give way to the person's next one unnoticed.
func (s signOn) mayContinueWith(next commands.ConsoleAccess) bool {
	return next.KeyID == s.KeyID || (s.isByRule() && next.Email == "" && next.Tenant == s.Tenant)
}

// endsSession reports whether an error of the provider or the gateway is about the person, and not an outage.
func endsSession(err error) bool {
	code := problemOf(err).Code
	return code == api.CodeUnauthorized || code == api.CodeForbidden
}
