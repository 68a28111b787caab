package console

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/secrets/seal"
)

const (
	sessionCookie = "remit_session"
	// maxClockLead is how far the clock of the console that began a session may be ahead of this one's.
	maxClockLead = time.Minute
)

// session has a key's secret, or an email that the identity provider vouched for. On every request, the API is asked
// whether its key is still good and whether it has signed out.
type session struct {
	Secret, Email string
	// ID names the session in a sign-out, and KeyID is the key that it began with.
	ID, KeyID string
	// ClockCorrections is how many jumps of the clock there had been when it began.
	ClockCorrections int
	// Token goes in every form.
	Token string
}

func (c *console) clientOf(s session) *client.Client {
	if s.Email != "" {
		s.Secret = seal.PassPrefix + c.Passes.Seal(s.Email, time.Now().Add(2*pageTimeout))
	}
	remit := client.New(c.API, s.Secret)
	remit.HTTP = c.http
	return remit
}

func cookieValue(r *http.Request, name string) string {
	if cookie, err := r.Cookie(name); err == nil {
		return cookie.Value
	}
	return ""
}

// setCookie removes the cookie if the lifetime is negative. It is lax so that a link from elsewhere finds its reader signed in.
func (c *console) setCookie(w http.ResponseWriter, r *http.Request, name, value string, lifetime time.Duration) {
	http.SetCookie(w, &http.Cookie{ //nolint:gosec // secure wherever the page is
		Name: name, Value: value, Path: home, MaxAge: int(lifetime.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || strings.HasPrefix(c.PublicURL, "https:") || strings.HasPrefix(r.Header.Get("Origin"), "https:"),
	})
}

func (c *console) resume(v *visit) error {
	s, ok := c.sessions.Open(cookieValue(v.Request, sessionCookie), time.Now())
	if !ok {
		return api.CodeUnauthorized.Problemf("nobody is signed in")
	}
	remit := c.clientOf(s)
	key, err := remit.SessionKey(v.Context(), s.ID)
	if err != nil {
		return err
	}
	if key.KeyID != s.KeyID { // an email leads to the person's next key once one has ended
		return api.CodeUnauthorized.Problemf("the key of this session has ended")
	}
	if key.ClockCorrections != s.ClockCorrections || time.Until(ident.TimeOf(s.ID)) > maxClockLead {
		return api.CodeUnauthorized.Problemf("the clock has jumped since this session began")
	}
	v.remit, v.Me, v.Token, v.sessionID = remit, key, s.Token, s.ID
	return nil
}

func (c *console) askToSignIn(w http.ResponseWriter, r *http.Request, fault error) {
	c.render(&visit{Request: r, writer: w, Page: map[string]any{"OIDC": c.OIDC.Issuer != ""}}, "sign-in", fault)
}

func (c *console) signInWithKey(w http.ResponseWriter, r *http.Request) {
	secret := strings.TrimSpace(r.PostFormValue("key"))
	if !strings.HasPrefix(secret, api.SecretPrefix) {
		c.askToSignIn(w, r, api.CodeUnauthorized.Problemf("a key's secret starts with %s", api.SecretPrefix))
	} else if err := c.signIn(w, r, session{Secret: secret}, r.URL.Query().Get("next")); err != nil {
		c.askToSignIn(w, r, err)
	}
}

func (c *console) signIn(w http.ResponseWriter, r *http.Request, s session, next string) error {
	key, err := c.clientOf(s).OwnKey(r.Context())
	if err != nil {
		return err
	} else if !key.Root && !slices.ContainsFunc(key.Scopes, scope.IsOperator) {
		return api.CodeForbidden.Problemf("that is an agent's key; the console needs one with an admin or approval scope")
	}
	s.ID, s.KeyID, s.Token = ident.NewAt("ses_", time.Now()), key.KeyID, rand.Text()
	s.ClockCorrections = key.ClockCorrections
	c.setCookie(w, r, sessionCookie, c.sessions.Seal(s, time.Now().Add(api.SessionLifetime)), api.SessionLifetime)
	if !strings.HasPrefix(next, home) || strings.Contains(next, "..") {
		next = home
	}
	http.Redirect(w, r, next, http.StatusSeeOther) //nolint:gosec // only to a page of the console
	return nil
}

// signOut keeps the cookie if the sign-out cannot be recorded, so that the visitor is told, and can try again.
func (c *console) signOut(v *visit) (string, error) {
	if err := v.remit.SignOut(v.Context(), v.sessionID); err != nil {
		return "", err
	}
	c.setCookie(v.writer, v.Request, sessionCookie, "", -time.Second)
	return link("sign-in"), nil
}

// May reports whether the visitor has one of the scopes. It only spares them what the API would refuse.
func (v *visit) May(scopes ...string) bool {
	return v.Me.Root || slices.ContainsFunc(scopes, func(s string) bool { return slices.Contains(v.Me.Scopes, s) })
}
