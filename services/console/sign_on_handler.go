package console

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/identity"
	"github.com/remit-gateway/remit/internal/secrets/seal"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/consoleapi"
	"github.com/remit-gateway/remit/internal/transport/signin"
)

const (
	// passLifetime limits how long the gateway accepts a pass. Each request makes its own, which only has to outlast it.
	passLifetime = 2 * requestTimeout
	// recheckTimeout limits one check with the provider, including the calls to the gateway before and after it.
	recheckTimeout = signin.Timeout + 4*commands.Quick
	// retryPause is the time between two looks at a session that another request is checking, or two attempts to save one.
	retryPause = 100 * time.Millisecond
)

var errRaced = api.CodeConflict.Problemf("another request has changed the session")

// resumeSignOn returns the client and the key of a session from single sign-on. If the session is over, it destroys its
// record and returns an unauthorized error.
func (s *server) resumeSignOn(ctx context.Context, sess session) (*client.Client, *api.Key, error) {
	current, err := s.currentSignOn(ctx, sess, "")
	if err != nil {
		return nil, nil, err
	}
	key, err := s.clientOf(current).SessionKey(ctx, sess.ID)
	if endsSession(err) && current.isByRule() {
		// A rule's key also ends when the rule is edited, and the person may have one under the new rules.
		current, err = s.currentSignOn(ctx, sess, current.Secret)
		if err != nil {
			return nil, nil, err
		}
		key, err = s.clientOf(current).SessionKey(ctx, sess.ID)
	}
	if err == nil {
		sess.KeyID = current.KeyID
		err = sess.checkCurrent(key, time.Now())
	}
	if endsSession(err) {
		return nil, nil, s.endSignOn(ctx, sess)
	}
	return s.clientOf(current), key, err
}

// clientOf returns a client that calls the gateway as a session's person.
func (s *server) clientOf(current signOn) *client.Client {
	if current.isByRule() {
		return s.apiClient(current.Secret)
	}
	return s.apiClient(seal.PassPrefix + s.Passes.Seal(current.Email, time.Now().Add(passLifetime)))
}

// currentSignOn returns a session's record. It first asks the identity provider again if that is due, or if the record
// still has a secret that the gateway has refused.
//
// A provider may end a sign-in whose refresh token is used twice. So of all requests on all consoles, only the one that
// marks the record as busy asks, and the others wait for its result.
func (s *server) currentSignOn(ctx context.Context, sess session, refusedSecret string) (signOn, error) {
	for {
		stored, err := consoleapi.LoadSession.Call(ctx, s.gateway, sess.ID)
		if err != nil {
			return signOn{}, err
		}
		now := time.Now()
		current, isOpen := s.signOns.Open(stored.Sealed, now)
		switch {
		case !isOpen || current.SessionID != sess.ID:
			return signOn{}, errSessionEnded
		case now.Before(current.RecheckAt) && current.Secret != refusedSecret:
			return current, nil
		case current.RefreshToken == "":
			return signOn{}, errCannotRecheck
		case !now.Before(current.BusyUntil):
			current, err = s.recheck(ctx, sess, current, stored.Revision)
			if !errors.Is(err, errRaced) {
				return current, err
			}
		}
		if !pause(ctx) {
			return signOn{}, api.CodeUnavailable.Problemf("the identity provider is taking long to confirm your sign-in")
		}
	}
}

// recheck asks the provider about a session's person, and stores the result. It fails with errRaced if another request
// has changed the record. It goes on if the browser leaves, because the provider may have replaced the refresh token.
func (s *server) recheck(ctx context.Context, sess session, current signOn, revision uint64) (signOn, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recheckTimeout)
	defer cancel()
	busy := current
	busy.BusyUntil = time.Now().Add(recheckTimeout)
	revision, err := s.saveSignOn(ctx, busy, revision)
	if err != nil {
		return signOn{}, err
	}

	person, err := s.provider.Recheck(ctx, sess.Person, current.RefreshToken)
	current.RefreshToken = person.RefreshToken
	current.BusyUntil = time.Time{}
	if err == nil {
		current, err = s.admit(ctx, current, person.Claims)
	}
	if endsSession(err) {
		return signOn{}, s.endSignOn(ctx, sess)
	}

	_, saveErr := s.saveSignOn(ctx, current, revision)
	for saveErr != nil && !errors.Is(saveErr, errRaced) && pause(ctx) {
		_, saveErr = s.saveSignOn(ctx, current, revision)
	}
	return current, cmp.Or(saveErr, err)
}

// admit has the gateway find the key for a person's claims. After an error it returns the record unchanged.
func (s *server) admit(ctx context.Context, current signOn, claims identity.Claims) (signOn, error) {
	askedAt, secret := time.Now(), ident.NewSecret()
	access, err := consoleapi.Admit.Call(ctx, s.gateway, commands.ConsoleVisitor{
		Claims: claims, SignedInAt: ident.TimeOf(current.SessionID), SecretSHA256: ident.HashSecret(secret),
	})
	if err != nil {
		return current, err
	}
	if current.KeyID != "" && !current.mayContinueWith(access) {
		return current, errSessionEnded
	}
	return current.admitted(access, secret, askedAt), nil
}

func (s *server) saveSignOn(ctx context.Context, current signOn, revision uint64) (uint64, error) {
	sealed := s.signOns.Seal(current, ident.TimeOf(current.SessionID).Add(api.SessionLifetime))
	revision, err := consoleapi.SaveSession.Call(ctx, s.gateway, consoleapi.Session{ID: current.SessionID, Sealed: sealed, Revision: revision})
	if problemOf(err).Code == api.CodeConflict {
		return 0, errRaced
	}
	return revision, err
}

// endSignOn destroys the record of a session that is over, and returns errSessionEnded. If that fails, the next request
// comes to the same end.
func (s *server) endSignOn(ctx context.Context, sess session) error {
	_, _ = consoleapi.EndSession.Call(ctx, s.gateway, sess.ID)
	return errSessionEnded
}

// pause waits for retryPause, and reports whether the context is still live.
func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(retryPause):
		return true
	}
}
