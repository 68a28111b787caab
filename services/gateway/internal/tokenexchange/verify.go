package tokenexchange

import (
	"context"
	"errors"
	"strings"
	"time"
	"unicode"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/internal/domain/identity"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/jwks"
)

const (
	// maxSkew is how far ahead an issuer's clock may be. Expiry gets no such allowance, since a secret ends with its token.
	//remit:limit Identity | duration | The time by which a token's nbf or iat is in the future
	maxSkew = time.Minute
	// maxSubjectBytes is the length of the longest SPIFFE ID, and the most that the registry records.
	maxSubjectBytes = 2048
)

// algorithms has only asymmetric ones. With HMAC, whoever can verify a token can also make one.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// verifier checks tokens against one policy.
type verifier struct {
	rules *policy.Policy
	// checkSignature is jwks.Cache.Verify.
	checkSignature func(context.Context, *policy.IdentityProvider, *jose.JSONWebSignature) error
	now            func() time.Time
}

// token is a JWT that has been parsed. Nothing in it is to be believed until verify has returned it.
type token struct {
	signed     *jose.JSONWebSignature
	registered jwt.Claims
	claims     identity.Claims
	provider   *policy.IdentityProvider
}

// verifyAll verifies a request's tokens, and returns the command for the registry, without its secret.
func (v *verifier) verifyAll(ctx context.Context, asked request) (commands.KeyIssue, error) {
	subject, refused := v.verify(ctx, asked.subject)
	if refused != nil {
		return commands.KeyIssue{}, refused.about("subject_token")
	}
	issue := commands.KeyIssue{
		Subject: subject.claims, NotAfter: subject.registered.Expiry.Time(), TrustHashes: []string{subject.provider.TrustHash()},
	}
	if asked.actor != "" {
		actor, refused := v.verify(ctx, asked.actor)
		if refused != nil {
			return commands.KeyIssue{}, refused.about("actor_token")
		}
		issue.Actor = actor.claims
		issue.TrustHashes = append(issue.TrustHashes, actor.provider.TrustHash())
		if expiry := actor.registered.Expiry.Time(); expiry.Before(issue.NotAfter) {
			issue.NotAfter = expiry
		}
	}
	if !mayAct(issue.Subject, issue.Actor) {
		return commands.KeyIssue{}, refusef(notEntitled, "subject_token has a may_act claim, and needs the actor_token of the party that it names")
	}
	return issue, nil
}

// verify returns a token that is genuine, current and meant for Remit. A refusal's description follows the token's name.
// It tells nothing of the policy's settings until the signature has been checked.
func (v *verifier) verify(ctx context.Context, text string) (*token, *refusal) {
	parsed, refused := parse(text)
	if refused != nil {
		return nil, refused
	}
	parsed.provider = v.providerOf(&parsed.registered)
	if parsed.provider == nil || parsed.provider.Audience == "" {
		return nil, refusef(unknownIssuer, "is from the issuer '%.200s', which the policy does not list under identity_providers "+
			"in exactly that spelling and with an audience", parsed.registered.Issuer)
	}
	switch err := v.checkSignature(ctx, parsed.provider, parsed.signed); {
	case errors.Is(err, jwks.ErrNotSigned):
		return nil, refusef(badSignature, "is not signed by any of its issuer's current keys")
	case err != nil:
		return nil, refusef(issuerDown, "cannot be verified now, because its issuer's keys cannot be fetched; retry, or run remit doctor to see why")
	}
	if refused := parsed.checkClaims(v.now()); refused != nil {
		return nil, refused
	}
	parsed.claims["iss"] = parsed.provider.Issuer // it differs only for a SPIFFE trust domain
	return parsed, nil
}

func parse(text string) (*token, *refusal) {
	signed, err := jose.ParseSignedCompact(text, algorithms)
	if wrong, ok := errors.AsType[*jose.ErrUnexpectedSignatureAlgorithm](err); ok {
		return nil, refusef(badAlgorithm, "has the algorithm '%.20s', and must be signed with RSA, ECDSA or Ed25519", wrong.Got)
	} else if err != nil {
		return nil, refusef(malformed, "is not a signed JWT; opaque and encrypted tokens cannot be exchanged")
	}
	parsed := &token{signed: signed}
	payload := signed.UnsafePayloadWithoutVerification()
	if json.Unmarshal(payload, &parsed.claims) != nil || json.Unmarshal(payload, &parsed.registered) != nil {
		return nil, refusef(malformed, "has claims that are not a JSON object, are repeated, or are of the wrong type")
	}
	return parsed, nil
}

// providerOf returns the policy's entry for a token, or nil. A JWT-SVID need not have an issuer, so the trust domain of
// its subject can stand for one. A trust domain vouches only for its own SPIFFE IDs.
func (v *verifier) providerOf(claims *jwt.Claims) *policy.IdentityProvider {
	if provider := v.rules.IdentityProvider(claims.Issuer); provider != nil && !strings.HasPrefix(claims.Issuer, policy.SPIFFEPrefix) {
		return provider
	}
	id, isSPIFFE := strings.CutPrefix(claims.Subject, policy.SPIFFEPrefix)
	if !isSPIFFE {
		return nil
	}
	trustDomain, _, _ := strings.Cut(id, "/")
	return v.rules.IdentityProvider(policy.SPIFFEPrefix + trustDomain)
}

func (t *token) checkClaims(now time.Time) *refusal {
	claims := &t.registered
	latestStart := now.Add(maxSkew)
	switch {
	case !claims.Audience.Contains(t.provider.Audience):
		return refusef(wrongAudience, "is for the audience '%.200s'; ask its issuer for one with the audience that the policy gives",
			strings.Join(claims.Audience, ", "))
	case claims.Expiry == nil:
		return refusef(malformed, "has no exp claim, and would never expire")
	case !claims.Expiry.Time().After(now):
		return refusef(expired, "expired at %s, and it is now %s", timestamp(claims.Expiry.Time()), timestamp(now))
	case claims.NotBefore.Time().After(latestStart) || claims.IssuedAt.Time().After(latestStart):
		return refusef(notYetValid, "has an nbf or iat claim in the future; it is now %s by Remit's clock", timestamp(now))
	case claims.Subject == "" || len(claims.Subject) > maxSubjectBytes || strings.ContainsFunc(claims.Subject, unicode.IsControl):
		return refusef(malformed, "needs a sub claim of at most %d bytes, without control characters", maxSubjectBytes)
	case t.claims["events"] != nil:
		return refusef(malformed, "reports an event, such as a logout, and proves nobody's identity")
	case t.claims["cnf"] != nil:
		return refusef(malformed, "is valid only with proof of its holder's key (cnf), which Remit does not check; send a bearer token")
	default:
		return nil
	}
}

// mayAct reports whether the subject's may_act claim, if there is one, names the actor. Such a token is refused without
// an actor, so the workload that holds it cannot get the person's own key.
func mayAct(subject, actor identity.Claims) bool {
	if subject["may_act"] == nil {
		return true
	}
	object, _ := subject["may_act"].(map[string]any)
	named := identity.Claims(object).Subject()
	return actor != nil && named.ID == actor.Subject().ID && policy.IsUnsetOr(named.Issuer, actor.Subject().Issuer)
}

func timestamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }
