package modelproxy

import (
	"hash/maphash"
	"time"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/ttlcache"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/cloud"
)

const (
	// cacheTTL limits how long each entry of the cache is kept.
	cacheTTL = 2 * time.Hour
	// cacheSize limits the entries in each of the cache's maps.
	cacheSize = 100_000
)

// cache holds what this gateway has learnt from earlier calls. No guarantee depends on it.
type cache struct {
	hasher modelapi.Hasher
	// inputTokens has the input tokens that providers have reported for earlier requests.
	inputTokens *ttlcache.Map[requestKey, int64]
	// dialects has the dialect of each server that rejected the zero Dialect.
	dialects *ttlcache.Map[dialectKey, modelapi.Dialect]
	// omittedBetas has the beta flags that a cloud has rejected, by the hash with seed of all of a request's flags.
	omittedBetas *ttlcache.Map[requestKey, cloud.Omitted]
	seed         maphash.Seed
	// streaming has the model of each stored response that this gateway streams. The ledger learns of a response only
	// when it ends, but a client may cancel or read it before that.
	streaming *ttlcache.Map[responseKey, string]
}

// requestKey identifies one tenant's request to one server, by the hash of a modelapi.Prefix or of its beta flags.
type requestKey struct {
	tenant string
	server serverKey
	hash   uint64
}

// serverKey identifies a model at a provider. It changes when the policy points the model elsewhere.
type serverKey struct{ baseURL, model, upstreamModel string }

// dialectKey includes the endpoint, because each protocol gives the flags of a dialect its own meanings.
type dialectKey struct {
	server   serverKey
	endpoint *modelapi.Endpoint
}

// responseKey identifies one tenant's stored response, by modelapi.DigestOf its id.
type responseKey struct{ tenant, digest string }

func serverOf(model *policy.Model) serverKey {
	return serverKey{model.BaseURL, model.ModelID, model.UpstreamModel}
}

func newCache() *cache {
	return &cache{
		hasher:       modelapi.NewHasher(),
		inputTokens:  ttlcache.New[requestKey, int64](cacheTTL, cacheSize),
		dialects:     ttlcache.New[dialectKey, modelapi.Dialect](cacheTTL, cacheSize),
		omittedBetas: ttlcache.New[requestKey, cloud.Omitted](cacheTTL, cacheSize),
		seed:         maphash.MakeSeed(),
		streaming:    ttlcache.New[responseKey, string](cacheTTL, cacheSize),
	}
}
