// Package tokenexchange gives a short-lived key in exchange for an identity provider's JWT, as RFC 8693 describes.
//
// It reads the request (request.go), verifies the tokens (verify.go), and sends their claims to the registry, which
// applies the policy's rules. A refusal (refusal.go) is only counted. It reaches neither the registry nor the log, since
// anybody can get a genuine token from an issuer such as GitHub.
package tokenexchange

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/identity"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/telemetry"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/jwks"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// Handler answers token exchanges. It is safe for concurrent use.
type Handler struct {
	registry *edge.Registry
	client   *edge.Client
	keys     *jwks.Cache
	limiter  *limiter
}

// New returns a handler. Getenv reads the credentials with which providers' keys are fetched.
func New(registry *edge.Registry, client *edge.Client, getenv func(string) string) *Handler {
	return &Handler{registry: registry, client: client, keys: jwks.NewCache(getenv), limiter: newLimiter()}
}

// ServeForm answers an exchange whose form has been read. It writes the whole response, whether or not that is an error.
func (h *Handler) ServeForm(w http.ResponseWriter, r *http.Request, form url.Values) {
	token, err := h.exchange(r.Context(), form)
	if err != nil {
		refused := refusalOf(err)
		telemetry.TokenExchanges.WithLabelValues(string(refused.reason)).Inc()
		refused.write(w)
		return
	}
	telemetry.TokenExchanges.WithLabelValues("ok").Inc()
	router.WriteHeader(w, http.StatusOK, router.MediaJSON)
	_ = json.MarshalWrite(w, token) // it fails only if the caller has gone
}

func (h *Handler) exchange(ctx context.Context, form url.Values) (api.AccessToken, error) {
	asked, err := readRequest(form)
	if err != nil {
		return api.AccessToken{}, err
	}
	// Catching up makes a provider usable at every gateway as soon as apply has returned.
	rules, err := runner.Read(ctx, h.registry.Runner, func(registry *catalog.Catalog, _ time.Time) (*policy.Policy, error) {
		return registry.Policy, nil
	})
	if err != nil {
		return api.AccessToken{}, err
	}
	check := verifier{rules: rules, checkSignature: h.keys.Verify, now: h.registry.Now}
	issue, err := check.verifyAll(ctx, asked)
	if err != nil {
		return api.AccessToken{}, err
	}
	entitled, err := identity.Entitle(rules, issue.Subject, issue.Actor)
	if err != nil {
		return api.AccessToken{}, refusef(notEntitled, "%v; the subject is '%s'", err, issue.Subject.Subject().ID)
	}
	release, err := h.limiter.admit(&entitled)
	if err != nil {
		return api.AccessToken{}, err
	}
	defer release()

	secret := ident.NewSecret()
	issue.SecretSHA256 = ident.HashSecret(secret)
	key, err := edge.Send(ctx, h.client, "", commands.IssueKey, issue)
	if err != nil {
		return api.AccessToken{}, err
	}
	// Clients take an expires_in of 0 to mean that the token never expires.
	seconds := max(int64(key.ExpiresAt.Sub(h.registry.Now()).Round(time.Second).Seconds()), 1)
	return api.AccessToken{AccessToken: secret, IssuedTokenType: api.TokenTypeAccessToken, TokenType: "Bearer", ExpiresIn: seconds}, nil
}
