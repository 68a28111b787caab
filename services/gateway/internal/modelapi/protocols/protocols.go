// Package protocols lists the model protocols that the gateway serves. The model proxy derives its routes, its error
// shapes and the headers that it forwards from this list, and names no protocol itself.
//
// To add a protocol:
//
//  1. Write a package beside this one that implements modelapi.Protocol. Package openaiembeddings is the smallest example.
//  2. Add it to All.
//  3. If it is a new provider's, add that provider's "api" value to policy.ModelAPI.
//  4. Put a sample exchange for each of its paid endpoints in the new package's testdata. The contract test in this
//     package says which files it needs.
package protocols

import (
	"slices"

	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/anthropic"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/openaichat"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/openaiembeddings"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/openairesponses"
)

// All is every protocol that the gateway serves.
var All = []modelapi.Protocol{
	openaichat.Protocol{},
	openaiembeddings.Protocol{},
	openairesponses.Protocol{},
	anthropic.Protocol{},
}

// Providers returns one provider for each "api" in All.
func Providers() []modelapi.Provider {
	var providers []modelapi.Provider
	for _, protocol := range All {
		sameAPI := func(other modelapi.Provider) bool { return other.Conventions().API == protocol.Conventions().API }
		if !slices.ContainsFunc(providers, sameAPI) {
			providers = append(providers, protocol)
		}
	}
	return providers
}
