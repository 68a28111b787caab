package doctor

import (
	"context"
	"crypto/x509"
	"errors"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/internal/transport/probe"
	"github.com/remit-gateway/remit/services/gateway/internal/jwks"
)

// identityChecks returns one check for each identity provider, which fetches its keys as an exchange would, and one
// for signing in.
func (h *Handler) identityChecks(rules *policy.Policy) (checks []probe.Check) {
	if h.SignIn != nil {
		checks = append(checks, probe.Check{Group: probe.Identity, Name: "signing in", Run: func(ctx context.Context) probe.Result {
			return h.checkSignIn(ctx, rules)
		}})
	}
	for i := range rules.Document.IdentityProviders {
		provider := &rules.Document.IdentityProviders[i]
		checks = append(checks, probe.Check{Group: probe.Identity, Name: provider.Name, Run: func(ctx context.Context) probe.Result {
			return h.checkIdentityProvider(ctx, provider)
		}})
	}
	return checks
}

func (h *Handler) checkSignIn(ctx context.Context, rules *policy.Policy) probe.Result {
	switch err := h.SignIn.Provider().Check(ctx); {
	case err != nil:
		return probe.Failure("Nobody can: %v.", err).WithFix("Correct the settings that start with oidc_.")
	case rules.IdentityProvider(h.SignIn.Issuer()) == nil:
		return probe.Skipped("No entry under identity_providers has exactly the issuer %s, so only keys made with --sign-in work.", h.SignIn.Issuer())
	default:
		return probe.OK("The provider answers, and has not refused Remit's client.")
	}
}

func (h *Handler) checkIdentityProvider(ctx context.Context, provider *policy.IdentityProvider) probe.Result {
	if variable := provider.SecretVariableFor(provider.KeysURL()); variable != "" && h.Getenv(variable) == "" {
		return probe.Unset(variable, serviceName)
	}
	if variable := policy.SharedAddress(provider.JWKSURL).Variable; variable != "" && h.Getenv(variable) == "" {
		return probe.Unset(variable, serviceName)
	}
	keys, err := jwks.Fetch(ctx, provider, h.Getenv)
	if err != nil {
		return probe.Failure("Its tokens cannot be verified: %v.", err).WithFix("%s", fixForFetch(err))
	}
	if len(keys) == 0 {
		return probe.Failure("It publishes no key that Remit accepts.").
			WithFix("Have it sign with ECDSA, Ed25519, or RSA of at least 2048 bits, or correct jwks_url.")
	}
	return probe.OK("It publishes %s.", preview.Count(len(keys), "signing key"))
}

func fixForFetch(err error) string {
	if _, isUnknown := errors.AsType[x509.UnknownAuthorityError](err); isUnknown {
		return "Give the certificate of its authority as ca_cert."
	}
	if errors.Is(err, jwks.ErrUnauthorized) {
		return "Name a credential that may read the keys. If they are on another host than the issuer, give jwks_url too."
	}
	return "Check issuer and jwks_url, and that Remit's machine may connect there. Remit follows no redirects."
}
