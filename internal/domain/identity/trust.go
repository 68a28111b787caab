package identity

import (
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// CheckTrust refuses tokens that were verified under settings which the policy no longer has. Each hash is a
// policy.IdentityProvider.TrustHash. Without this, a token that was signed by a key which has just lost the operator's
// trust could get a key under the new policy.
func CheckTrust(rules *policy.Policy, trustHashes []string) error {
	for _, hash := range trustHashes {
		hasHash := func(provider policy.IdentityProvider) bool { return provider.TrustHash() == hash }
		if !slices.ContainsFunc(rules.Document.IdentityProviders, hasHash) {
			return api.CodeUnavailable.Problemf("the identity provider's entry changed while the token was being verified; retry")
		}
	}
	return nil
}
