package console

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/transport/consoleapi"
)

const sessionCookie = "remit_session"

type signInPage struct{ OffersOIDC bool }

// showSignIn shows the sign-in form, with the problem of the last attempt if there is one.
func (s *server) showSignIn(w http.ResponseWriter, r *http.Request, problem error) {
	s.render(w, "sign-in", &layout{input: input{URL: r.URL}, Page: signInPage{OffersOIDC: s.OIDC.Issuer != ""}}, problem)
}

func (s *server) signInWithKey(w http.ResponseWriter, r *http.Request) {
	secret := strings.TrimSpace(r.PostFormValue("key"))
	if !strings.HasPrefix(secret, api.SecretPrefix) {
		s.showSignIn(w, r, api.CodeUnauthorized.Problemf("a key's secret starts with %s", api.SecretPrefix))
		return
	}
	sess := newSession(time.Now())
	sess.Secret = secret
	if err := s.beginSession(w, r, sess, s.apiClient(secret), r.URL.Query().Get("next")); err != nil {
		s.showSignIn(w, r, err)
	}
}

// beginSession completes a new session with its key, sets its cookie and redirects to the next page. After an error it
// has written nothing.
func (s *server) beginSession(w http.ResponseWriter, r *http.Request, sess session, apiClient *client.Client, next string) error {
	key, err := apiClient.OwnKey(r.Context())
	if err != nil {
		return err
	}
	if err := checkMaySignIn(key); err != nil {
		return err
	}
	sess.KeyID = key.KeyID
	sess.ClockCorrections = key.ClockCorrections
	s.setCookie(w, r, sessionCookie, s.sessions.Seal(sess, time.Now().Add(api.SessionLifetime)), api.SessionLifetime)
	http.Redirect(w, r, afterSignIn(next), http.StatusSeeOther) //nolint:gosec // afterSignIn allows only the console's own pages
	return nil
}

func (s *server) openSession(r *http.Request) (session, bool) {
	return s.sessions.Open(cookieValue(r, sessionCookie), time.Now())
}

// resumeSession opens a request's cookie and checks it with the API. It does not read the form. An unauthorized error
// means that the person has to sign in again.
func (s *server) resumeSession(w http.ResponseWriter, r *http.Request) (*request, error) {
	sess, ok := s.openSession(r)
	if !ok {
		return nil, api.CodeUnauthorized.Problemf("nobody is signed in")
	}
	resume := s.resumeWithSecret
	if sess.isSingleSignOn() {
		resume = s.resumeSignOn
	}
	apiClient, key, err := resume(r.Context(), sess)
	if err != nil {
		return nil, err
	}
	return &request{
		layout:             layout{input: input{URL: r.URL}, Me: key, Menu: menuFor(key), CSRFToken: sess.CSRFToken},
		ctx:                r.Context(),
		api:                apiClient,
		pathValue:          r.PathValue,
		session:            sess,
		gateway:            s.gateway,
		clearSessionCookie: func() { s.clearCookie(w, r, sessionCookie) },
	}, nil
}

func (s *server) resumeWithSecret(ctx context.Context, sess session) (*client.Client, *api.Key, error) {
	apiClient := s.apiClient(sess.Secret)
	key, err := apiClient.SessionKey(ctx, sess.ID)
	if err != nil {
		return nil, nil, err
	}
	return apiClient, key, sess.checkCurrent(key, time.Now())
}

// signOut records the end of the session in the log, which also ends every copy of its cookie. If that fails, the cookie
// is kept, so that the person sees the error and can try again.
//
// A session from single sign-on outlasts its keys, so its record is destroyed first, with the provider's refresh token.
func signOut(r *request) (next string, err error) {
	if r.session.isSingleSignOn() {
		if _, err := consoleapi.EndSession.Call(r.ctx, r.gateway, r.session.ID); err != nil {
			return "", err
		}
	}
	if err := r.api.SignOut(r.ctx, r.session.ID); err != nil {
		return "", err
	}
	r.clearSessionCookie()
	return link("sign-in"), nil
}

// apiClient returns a client that calls the gateway with a key's secret, or with a pass.
func (s *server) apiClient(secret string) *client.Client {
	apiClient := client.New(s.API, secret)
	apiClient.HTTP = s.gateway.HTTP
	return apiClient
}

// cookieValue returns "" if the request does not have the cookie.
func cookieValue(r *http.Request, name string) string {
	if cookie, err := r.Cookie(name); err == nil {
		return cookie.Value
	}
	return ""
}

// setCookie sets a cookie that scripts cannot read. SameSite is lax and not strict, so that a person who follows a link
// from another site is still signed in. The cookie is secure if anything shows that the browser uses HTTPS, which a
// proxy in front of the console may have ended.
func (s *server) setCookie(w http.ResponseWriter, r *http.Request, name, value string, lifetime time.Duration) {
	usesHTTPS := r.TLS != nil || strings.HasPrefix(s.PublicURL, "https:") || strings.HasPrefix(r.Header.Get("Origin"), "https:")
	http.SetCookie(w, &http.Cookie{ //nolint:gosec // it is secure whenever the page is
		Name:     name,
		Value:    value,
		Path:     basePath,
		MaxAge:   int(lifetime.Seconds()),
		HttpOnly: true,
		SameSite: http.SameSiteLaxMode,
		Secure:   usesHTTPS,
	})
}

func (s *server) clearCookie(w http.ResponseWriter, r *http.Request, name string) {
	s.setCookie(w, r, name, "", -time.Second)
}
