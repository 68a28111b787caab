package oauth

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/zitadel/oidc/v3/pkg/op"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/identity"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/signin"
	"github.com/remit-gateway/remit/services/gateway/internal/browser"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// The choices on the consent page.
const (
	allow = "allow"
	deny  = "deny"
)

// consent is the question that a person is asked. It is sealed into the page's form.
type consent struct {
	Request request
	// Person is zero if the policy gives them nothing, and they can only go back.
	Person signin.Person
	// SignedInAt is when the provider vouched for the person. That is good until NotAfter, however long the page is open.
	SignedInAt, NotAfter time.Time
	Tenant, Role         string
}

// askConsent shows the consent page to a person who has come back from the provider. It is shown every time. The
// provider knows only Remit, and may not ask at all, so this page is what keeps a stranger's client from getting a code.
func (s *Server) askConsent(x *router.Exchange, asked request, person signin.Person) error {
	rules, err := s.currentPolicy(x)
	if err != nil {
		return err
	}
	entitled, err := identity.Entitle(rules, person.Claims, nil)
	if err == nil && entitled.Identity.Person == (api.Subject{}) {
		err = api.CodeForbidden.Problemf("the rule that matches you is for workloads")
	}
	if err != nil {
		browser.WritePage(x.Writer, http.StatusForbidden, browser.Page{
			Title: "You have no access to Remit",
			Text:  []string{"You signed in, but Remit's policy gives you no key. Ask its administrator."},
			Facts: []browser.Fact{{Name: "Reason", Value: browser.Sentence(err.Error())}, {Name: "Came from", Value: destination(asked.RedirectURI)}},
			Form:  s.consentForm(x, consent{Request: asked}, browser.Button{Label: "Back to the application", Value: deny}),
		})
		return nil
	}

	now := s.config.Registry.Now()
	question := consent{
		Request: asked, Person: person, SignedInAt: now, NotAfter: now.Add(entitled.Lifetime),
		Tenant: entitled.Grant.Tenant, Role: entitled.Grant.Role,
	}
	page := consentPage(asked, entitled.Grant)
	page.Form = s.consentForm(x, question, browser.Button{Label: "Allow", Value: allow}, browser.Button{Label: "Deny", Value: deny})
	browser.WritePage(x.Writer, http.StatusOK, page)
	return nil
}

func (s *Server) consentForm(x *router.Exchange, question consent, buttons ...browser.Button) *browser.Form {
	return &browser.Form{Action: consentPath, Sealed: s.consents.Seal(x, question), Buttons: buttons}
}

// consentPage says who asks, where the answer goes, and what it gives. The client's own words are only ever a value in
// the list, and never part of a sentence of Remit's.
func consentPage(asked request, given api.Grant) browser.Page {
	access := "Tools, prompts and resources, through MCP"
	if asked.Audience == api.AudienceAPI {
		access = "All of Remit's API that your role allows"
		if len(given.Scopes) > 0 {
			access += ", and also the scopes " + strings.Join(given.Scopes, ", ")
		}
	}
	return browser.Page{
		Title: "Let this application act for you?",
		Text:  []string{"What it does through Remit is recorded in your name."},
		Facts: []browser.Fact{
			{Name: "It calls itself", Value: cmp.Or(asked.Name, "(no name)")},
			{Name: "Published by", Value: cmp.Or(asked.Host, "Not verified")},
			{Name: "Access goes to", Value: destination(asked.RedirectURI)},
			{Name: "You are", Value: given.User},
			{Name: "Tenant", Value: cmp.Or(given.Tenant, "All tenants")},
			{Name: "Role", Value: cmp.Or(given.Role, "None")},
			{Name: "It can use", Value: access},
		},
		Warning: "Allow it only if you have just started to sign in from this application yourself. Any application can use any name.",
	}
}

// destination says who receives what is sent to a redirect address that checkRedirect has accepted.
func destination(redirectURI string) string {
	address, _ := url.Parse(redirectURI)
	if _, isLoopback := op.HTTPLoopbackOrLocalhost(redirectURI); isLoopback {
		return "A program on this computer, at " + address.Host
	}
	if address.Scheme == "https" {
		return "The web site " + address.Host
	}
	return "The program that opens " + redirectURI
}

// serveConsent takes the person's answer, and sends their browser back to the client.
func (s *Server) serveConsent(x *router.Exchange) error {
	form, err := browser.ReadForm(x)
	if err != nil {
		return err
	}
	question, err := s.consents.Open(x, form.Get("sealed"))
	if err != nil {
		return err
	}
	answer := url.Values{"error": {"access_denied"}}
	switch {
	case len(question.Person.Claims) == 0:
		answer.Set("error_description", "no rule of Remit's policy gives this person a key")
	case form.Get("choice") != allow:
		answer.Set("error_description", "the person did not allow it")
	default:
		sealed, err := s.openSession(x, &question)
		if err != nil {
			return err
		}
		answer = url.Values{"code": {sealed}}
	}
	browser.Redirect(x.Writer, question.Request.answerURL(s.issuer(), answer))
	return nil
}

// openSession records a consent, and returns its authorization code.
func (s *Server) openSession(x *router.Exchange, given *consent) (string, error) {
	asked, person := given.Request, given.Person
	first := grant{
		Seed: ident.NewSecret(), Generation: 1, Client: asked.Client, Audience: asked.Audience,
		Person: person.Claims.Subject(), ProviderToken: person.RefreshToken,
	}
	_, err := edge.Send(x.Context(), s.config.Client, "", commands.OpenSession, commands.SessionOpening{
		SessionID: first.sessionID(), Client: asked.label(), SignedInAt: given.SignedInAt,
		Tenant: given.Tenant, Role: given.Role, CanRefresh: person.RefreshToken != "",
		Issue: commands.KeyIssue{
			Subject: person.Claims, SecretSHA256: ident.HashSecret(first.accessToken()), Audience: asked.Audience, NotAfter: given.NotAfter,
		},
	})
	if err != nil {
		return "", err
	}
	issued := code{Grant: first, RedirectURI: ident.HashSecret(asked.RedirectURI), Challenge: asked.Challenge}
	return s.codes.Seal(issued, time.Now().Add(commands.CodeLifetime)), nil
}

// label names the client in the log, which must not hold the text that a client chooses for its name.
func (r request) label() string {
	if r.Client == digestOf(cliClientID) {
		return cliClientID
	}
	return cmp.Or(r.Host, r.Client)
}

// answerURL returns the client's address with an answer. The issuer in it tells a client that uses several servers
// which one answered (RFC 9207).
func (r request) answerURL(issuer string, answer url.Values) string {
	answer.Set("iss", issuer)
	if r.State != "" {
		answer.Set("state", r.State)
	}
	separator := "?"
	if strings.Contains(r.RedirectURI, "?") {
		separator = "&"
	}
	return r.RedirectURI + separator + answer.Encode()
}
