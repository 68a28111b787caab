package connections

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/probe"
	"github.com/remit-gateway/remit/internal/transport/signin"
	"github.com/remit-gateway/remit/services/gateway/internal/browser"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/mcpauth"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

const (
	attemptCookie = "remit_connect"
	// maxCookieBytes is the most that browsers keep of a cookie's name and value.
	maxCookieBytes = 4096
	// openTimeout is how long a person's new tokens wait for a registry that is failing over.
	openTimeout = 20 * time.Second

	choiceConnect = "connect"
)

// pages holds what seals each step's state. No gateway remembers anything, so any may serve the next step, and each
// value opens only in the browser that signed in.
type pages struct {
	signIn   browser.Flow[link]
	consents browser.Bound[consent]
	attempts browser.Bound[attempt]
}

// consent is the connection that a person who has signed in is asked about.
type consent struct {
	Holder      api.ConnectionHolder `json:"holder"`
	ConnectedBy api.Subject          `json:"by"`
	SignedInAt  time.Time            `json:"at"`
	Target      string               `json:"target"`
}

// attempt is a consent that has been given, while its person is at the server's authorization server.
type attempt struct {
	Consent consent         `json:"consent"`
	OAuth   mcpauth.Attempt `json:"oauth"`
}

func newPages(m *Manager) pages {
	return pages{
		signIn:   browser.NewFlow(m.SignIn, "connect", m.askConsent),
		consents: browser.NewBound[consent](m.SignIn, "connect consent"),
		attempts: browser.NewBound[attempt](m.SignIn, "connect attempt"),
	}
}

var errEntryChanged = api.CodeConflict.Problemf("the MCP server's entry in the policy has changed meanwhile; follow the link again")

// serveLink sends a browser to sign in. It does not look at the policy, so a stranger learns nothing about that.
func (m *Manager) serveLink(x *router.Exchange) error {
	followed := link{ServerID: x.PathValue("id"), For: x.URL.Query().Get("for")}
	if cmp.Or(ident.Require("server", followed.ServerID), ident.Require("for", followed.For)) != nil {
		return api.CodeInvalid.Problemf("the link is incomplete; copy all of it")
	}
	address, err := m.pages.signIn.Begin(x.Context(), x.Writer.Header(), x.Header, followed)
	if err != nil {
		return err
	}
	browser.Redirect(x.Writer, address)
	return nil
}

// askConsent shows a person who has signed in what they would connect. It always asks, because both providers may
// remember the person, and a link alone would then connect their account.
func (m *Manager) askConsent(x *router.Exchange, followed link, person signin.Person) error {
	asked := consent{ConnectedBy: person.Claims.Subject(), SignedInAt: m.Registry.Now()}
	page, err := runner.Read(x.Context(), m.Registry.Runner, func(registry *catalog.Catalog, now time.Time) (page browser.Page, err error) {
		asked.Holder, err = followed.holder(registry, person.Claims, now)
		if err != nil {
			return page, err
		}
		asked.Target = registry.Policy.ConnectionTarget(followed.ServerID)
		if asked.Target == "" {
			return page, api.CodeNotFound.Problemf("the policy has no such MCP server for people to connect to")
		}
		return consentPage(registry, asked.Holder), nil
	})
	if err != nil {
		return err
	}
	page.Form = &browser.Form{
		Action: pathOf(followed.ServerID), Sealed: m.pages.consents.Seal(x, asked),
		Buttons: []browser.Button{{Label: "Continue", Value: choiceConnect}, {Label: "Cancel", Value: "cancel"}},
	}
	browser.WritePage(x.Writer, http.StatusOK, page)
	return nil
}

func consentPage(registry *catalog.Catalog, holder api.ConnectionHolder) browser.Page {
	page := browser.Page{
		Title: "Connect your account at " + holder.ServerID,
		Text: []string{"Remit will call this server with your account when an agent that acts for you is allowed one of its tools. " +
			"The agent never sees your tokens, and you can disconnect at any time."},
		Facts: []browser.Fact{
			{Name: "You", Value: holder.User},
			{Name: "Tenant", Value: cmp.Or(holder.Tenant, "None, so only to review the server's tools")},
			{Name: "Server", Value: probe.Host(registry.Policy.MCPServers[holder.ServerID].URL)},
		},
	}
	if key := registry.Key(holder.KeyID); key != nil {
		page.Facts = append(page.Facts, browser.Fact{Name: "Only for the key", Value: strings.TrimSpace(key.KeyID + " " + key.Agent)})
		page.Warning = "Whoever holds this key can use your account. Continue only if it is your key, and you have just asked for this link."
	}
	return page
}

// serveConsent sends the browser of a person who has consented to the server's authorization server.
func (m *Manager) serveConsent(x *router.Exchange) error {
	form, err := browser.ReadForm(x)
	if err != nil {
		return err
	}
	given, err := m.pages.consents.Open(x, form.Get("sealed"))
	if err != nil {
		return err
	}
	if form.Get("choice") != choiceConnect {
		browser.WritePage(x.Writer, http.StatusOK, browser.Page{Title: "Nothing was connected", Text: []string{"You can close this page."}})
		return nil
	}
	server, credential, err := m.serverFor(x, &given)
	if err != nil {
		return err
	}
	own := m.addressesFor(given.Holder.ServerID)
	client, err := m.discovery.client(x.Context(), server, credential, own)
	if err != nil {
		return cannotConnect(&given, err)
	}
	address, started := server.Begin(client, own)
	if !client.Dynamic {
		started.Client.Secret = "" // An operator's secret does not go to a browser, even sealed.
	}
	sealed := m.pages.attempts.Seal(x, attempt{Consent: given, OAuth: started})
	if len(attemptCookie)+len(sealed) >= maxCookieBytes {
		return cannotConnect(&given, errors.New("the client that it has registered is too large for a cookie; give the server a credential"))
	}
	setAttemptCookie(x.Writer, own, sealed, int(browser.StepLifetime.Seconds()))
	browser.Redirect(x.Writer, address)
	return nil
}

// setAttemptCookie sets the cookie for one server's callback. A negative maxAge deletes it.
func setAttemptCookie(w http.ResponseWriter, own mcpauth.Addresses, value string, maxAge int) {
	callback, _ := url.Parse(own.Redirect) // It is the public address, which has been checked, and an escaped path.
	http.SetCookie(w, &http.Cookie{        //nolint:gosec // It is Secure whenever the public address is.
		Name: attemptCookie, Value: value, Path: callback.EscapedPath(), MaxAge: maxAge,
		HttpOnly: true, Secure: callback.Scheme == "https", SameSite: http.SameSiteLaxMode,
	})
}

// serverFor returns the authorization server of a consent and the client's credential, unless the request is for
// another server or the entry has changed since the person was asked.
func (m *Manager) serverFor(x *router.Exchange, given *consent) (server *mcpauth.Server, credential string, err error) {
	rules, err := runner.Read(x.Context(), m.Registry.Runner, func(registry *catalog.Catalog, _ time.Time) (*policy.Policy, error) {
		return registry.Policy, nil
	})
	if err != nil {
		return nil, "", err
	}
	serverID := x.PathValue("id")
	if serverID != given.Holder.ServerID || rules.ConnectionTarget(serverID) != given.Target {
		return nil, "", errEntryChanged
	}
	credential, err = m.credentialOf(rules.MCPServers[serverID])
	if err == nil {
		server, err = m.discovery.server(x.Context(), rules.MCPServers[serverID], given.Target)
	}
	if err != nil {
		return nil, "", cannotConnect(given, err)
	}
	return server, credential, nil
}

func cannotConnect(given *consent, cause error) error {
	slog.Warn("a person could not connect their account", "server_id", given.Holder.ServerID, "cause", cause)
	return api.CodeConflict.Problemf("your account at %s was not connected: %s", given.Holder.ServerID, cause)
}

// serveCallback exchanges the authorization server's code for tokens, and has the registry store them.
func (m *Manager) serveCallback(x *router.Exchange) error {
	cookie, err := x.Cookie(attemptCookie)
	if err != nil {
		return api.CodeForbidden.Problemf("this browser is not connecting an account, or took too long; follow your link again")
	}
	started, err := m.pages.attempts.Open(x, cookie.Value)
	if err != nil {
		return err
	}
	given := &started.Consent
	server, credential, err := m.serverFor(x, given)
	if err != nil {
		return err
	}
	own := m.addressesFor(given.Holder.ServerID)
	setAttemptCookie(x.Writer, own, "", -1)
	started.OAuth.Client = withCurrentSecret(started.OAuth.Client, credential)

	ctx := context.WithoutCancel(x.Context()) // Tokens that have been issued should be stored, even if the person has left.
	grant, err := server.Finish(ctx, &started.OAuth, own, x.URL.Query())
	if err != nil {
		return cannotConnect(given, err)
	}
	if err := m.open(ctx, given, grant); err != nil {
		return err
	}
	browser.WritePage(x.Writer, http.StatusOK, browser.Page{
		Title: "Your account at " + given.Holder.ServerID + " is connected",
		Text:  []string{"You can close this page. If your agent is not waiting, ask it to try again."},
	})
	return nil
}

func (m *Manager) open(ctx context.Context, given *consent, grant *mcpauth.Grant) error {
	opening := commands.ConnectionOpening{
		ConnectionID: ident.New("con_"), Holder: given.Holder, ConnectedBy: given.ConnectedBy, SignedInAt: given.SignedInAt,
		Target: given.Target, Tokens: encode(&record{Grant: *grant}),
	}
	return retry(openTimeout, func() error {
		_, err := edge.Send(ctx, m.Client, "", commands.OpenConnection, opening)
		return err
	})
}

// retry repeats a command while the registry is unavailable.
func retry(timeout time.Duration, send func() error) error {
	pauses := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMaxInterval(time.Second), backoff.WithMaxElapsedTime(timeout))
	return backoff.Retry(func() error {
		err := send()
		if problem, isProblem := errors.AsType[*api.Problem](err); isProblem && problem.Status < http.StatusTooManyRequests {
			return backoff.Permanent(err)
		}
		return err
	}, pauses)
}

// serveDocument describes Remit to an authorization server. The document is the same whether or not the policy has the
// server, so it reveals nothing.
func (m *Manager) serveDocument(x *router.Exchange) error {
	if err := ident.Require("server", x.PathValue("id")); err != nil {
		return err
	}
	return x.RespondJSON(mcpauth.NewDocument(m.addressesFor(x.PathValue("id"))))
}
