package console

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/consoleapi"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

// resendPage holds a form that was not carried out, so that it can be sent again.
type resendPage struct {
	Form url.Values
	// MustSignIn is set if the session has ended, and not if something is only down.
	MustSignIn bool
}

// interrupt answers a request whose session could not be resumed, for the given cause.
func (s *server) interrupt(w http.ResponseWriter, r *http.Request, cause error) {
	if sess, ok := s.openSession(r); ok && sess.isSingleSignOn() && r.Method == http.MethodPost {
		s.keepForm(w, r, sess, cause)
		return
	}
	s.showInterruption(w, r, cause)
}

func (s *server) showInterruption(w http.ResponseWriter, r *http.Request, cause error) {
	// A script's request cannot follow a redirect to the provider, and would only replace a sign-in that is under way.
	opensPage := r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Mode") == "navigate"
	switch {
	case errors.Is(cause, errCannotRecheck) && opensPage:
		http.Redirect(w, r, link("oidc", "next", r.URL.RequestURI()), http.StatusSeeOther)
	case problemOf(cause).Code == api.CodeUnauthorized:
		http.Redirect(w, r, link("sign-in", "next", r.URL.RequestURI()), http.StatusSeeOther)
	default:
		s.render(w, problemTemplate, &layout{input: input{URL: r.URL}}, cause)
	}
}

// keepForm hands a person's form back to them, because a check with the identity provider can fall due while they type.
// Signing out is carried out all the same, so that it works while the provider is down.
func (s *server) keepForm(w http.ResponseWriter, r *http.Request, sess session, cause error) {
	claim := s.Memory.Claim(fair.Keyless("console forms"))
	defer claim.Release()
	if err := claim.Grow(r.Context(), fair.Working, formMemory(r.ContentLength)); err != nil {
		refuseOverloaded(w, err)
		return
	}
	if r.ParseForm() != nil || sess.checkCSRFToken(r.PostForm.Get("token")) != nil {
		s.showInterruption(w, r, cause)
		return
	}
	if r.URL.Path == link("sign-out") {
		_, cause = consoleapi.EndSession.Call(r.Context(), s.gateway, sess.ID)
	}
	if cause == nil {
		s.clearCookie(w, r, sessionCookie)
		http.Redirect(w, r, link("sign-in"), http.StatusSeeOther)
		return
	}
	kept := resendPage{Form: r.PostForm, MustSignIn: problemOf(cause).Code == api.CodeUnauthorized}
	s.render(w, "resend", &layout{input: input{URL: r.URL}, Page: kept}, cause)
}
