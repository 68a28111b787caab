package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

const (
	// clientID is the OAuth client that every server knows.
	clientID = "remit-cli"
	// requestTimeout limits one request. It is longer than Remit waits for the identity provider during a refresh.
	requestTimeout = 50 * time.Second
)

// errLogInAgainf returns an error that clients do not retry, and that says what to do.
func errLogInAgainf(format string, args ...any) error {
	return api.CodeUnauthorized.Problemf("%s; run `remit login`", fmt.Sprintf(format, args...))
}

// config never takes the token endpoint from the server's metadata, so that a token goes only to the login's own URL.
func (l Login) config() *oauth2.Config {
	return &oauth2.Config{ClientID: clientID, Endpoint: oauth2.Endpoint{TokenURL: l.URL + "/oauth/token", AuthStyle: oauth2.AuthStyleInParams}}
}

// Renew is a client.Renewer. It returns the stored secret if that is fresh and not the previous one, and otherwise uses
// the refresh token. Commands that race therefore rotate that token once.
//
// It does not stop when the context ends, because a refresh whose answer is dropped loses the only valid refresh token.
func (l Login) Renew(ctx context.Context, previous string) (client.Lease, error) {
	stored, err := l.read()
	if err != nil {
		return client.Lease{}, err
	}
	if stored.isFresh(previous) {
		return stored.lease(), nil
	}
	wait := lockTimeout
	if stored.isValid(previous) {
		wait = 0
	}
	started := time.Now()
	renewed, err := l.refreshOnce(context.WithoutCancel(ctx), previous, wait)
	if err == nil {
		// A lease counts from the call, and the wait for the lock or for Remit has passed since then.
		return client.Lease{Secret: renewed.Secret, Lifetime: renewed.ExpiresAt.Sub(started)}, nil
	}
	if problem, ok := errors.AsType[*api.Problem](err); stored.isValid(previous) && (!ok || problem.Code != api.CodeUnauthorized) {
		return stored.lease(), nil
	}
	return client.Lease{}, err
}

// isValid reports whether the secret can be used in place of the previous one. After the clock has been set back, its age
// is unknown.
func (c credentials) isValid(previous string) bool {
	now := time.Now()
	return c.Secret != "" && c.Secret != previous && !now.Before(c.AskedAt) && now.Before(c.ExpiresAt)
}

// isFresh reports whether the secret is valid, and needs no renewal yet or can get none.
func (c credentials) isFresh(previous string) bool {
	return c.isValid(previous) && (c.RefreshToken == "" || time.Until(c.ExpiresAt) > c.ExpiresAt.Sub(c.AskedAt)/3)
}

func (c credentials) lease() client.Lease {
	return client.Lease{Secret: c.Secret, Lifetime: time.Until(c.ExpiresAt)}
}

// refreshOnce takes the lock and uses the refresh token, unless another command has just done so.
func (l Login) refreshOnce(ctx context.Context, previous string, wait time.Duration) (credentials, error) {
	unlock, err := l.lock(wait)
	if err != nil {
		return credentials{}, err
	}
	defer unlock()
	stored, err := l.read()
	switch {
	case err != nil || stored.isFresh(previous):
		return stored, err
	case stored.RefreshToken == "":
		return credentials{}, errLogInAgainf("your login at %s has ended", l.URL)
	}

	renewed, err := l.requestToken(ctx, func(ctx context.Context) (*oauth2.Token, error) {
		return l.config().TokenSource(ctx, &oauth2.Token{RefreshToken: stored.RefreshToken}).Token()
	})
	if ended, ok := errors.AsType[*invalidGrant](err); ok {
		return credentials{}, errors.Join(errLogInAgainf("your login at %s has ended (%v)", l.URL, ended), l.write(credentials{}))
	}
	if err != nil {
		return credentials{}, fmt.Errorf("cannot renew your login: %w", err)
	}
	return renewed, l.write(renewed)
}

// invalidGrant means that Remit will never accept the code or the refresh token.
type invalidGrant struct{ description string }

func (e *invalidGrant) Error() string { return e.description }

// requestToken makes one request to the token endpoint. Its error never quotes a body that is not Remit's own refusal.
func (l Login) requestToken(ctx context.Context, request func(context.Context) (*oauth2.Token, error)) (credentials, error) {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, l.HTTP), requestTimeout)
	defer cancel()
	askedAt := time.Now()
	token, err := request(ctx)
	refusal, isRefused := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case isRefused && refusal.ErrorCode == "invalid_grant":
		return credentials{}, &invalidGrant{cmp.Or(refusal.ErrorDescription, refusal.ErrorCode)}
	case isRefused:
		return credentials{}, fmt.Errorf("%s answered %s", l.URL, strings.TrimSuffix(refusal.Response.Status+": "+refusal.ErrorDescription, ": "))
	case err != nil:
		return credentials{}, err
	case token.ExpiresIn <= 0:
		return credentials{}, fmt.Errorf("%s did not say when its secret expires", l.URL)
	}
	return credentials{
		Secret: token.AccessToken, RefreshToken: token.RefreshToken,
		AskedAt: askedAt, ExpiresAt: askedAt.Add(time.Duration(token.ExpiresIn) * time.Second),
	}, nil
}

// LogOut ends the login at the server, and removes it from this machine even if the server cannot be told.
func (l Login) LogOut(ctx context.Context) error {
	unlock, err := l.lock(lockTimeout)
	if err != nil {
		return err
	}
	defer unlock()
	stored, _ := l.read() // A file that cannot be read is only removed.
	if err := os.Remove(l.path(".json")); err != nil {
		return err
	}
	if err := l.revoke(ctx, stored); err != nil {
		return fmt.Errorf("the login is removed from this machine, but a copy of it would still work: %w", err)
	}
	return nil
}

// revoke ends a login's session and its secrets, as RFC 7009 describes.
func (l Login) revoke(ctx context.Context, stored credentials) error {
	token := cmp.Or(stored.RefreshToken, stored.Secret)
	if token == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	form := url.Values{"token": {token}, "client_id": {clientID}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, l.URL+"/oauth/revoke", strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := l.HTTP.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", l.URL, response.Status)
	}
	return nil
}
