package jwks

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/time/rate"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

const (
	// maxAge is how long a key that the provider has withdrawn can still be accepted, while the provider answers.
	//remit:limit Identity | duration | The age of a gateway's copy of an identity provider's keys | They are fetched again
	maxAge = 5 * time.Minute
	// refreshAge is when keys in use are fetched again in the background, so that a busy gateway never waits for them.
	refreshAge = 4 * time.Minute
	// maxAgeWhileDown is how long keys are used if they cannot be fetched again.
	//remit:limit Identity | duration | The age of that copy while the provider is down | Exchanges get 503
	maxAgeWhileDown = time.Hour

	// Anybody can send a token with an unknown key. A provider gets fetchBurst fetches at once, and then one for each
	// fetchInterval.
	fetchBurst    = 5
	fetchInterval = 5 * time.Second
	// maxWaiting keeps the requests that wait for a slow provider from taking the memory that other providers' need.
	//remit:limit Identity | count | Exchanges that wait for one identity provider's keys | The rest get 503
	maxWaiting = 128
)

// The errors of Verify.
var (
	ErrNotSigned   = errors.New("none of the provider's keys made the signature")
	ErrUnavailable = errors.New("the provider's keys cannot be fetched")
)

// Cache keeps each provider's keys apart, so that one that is down delays no other. It is safe for concurrent use.
type Cache struct {
	fetch func(*policy.IdentityProvider) ([]jose.JSONWebKey, error)

	mu sync.Mutex
	// byTrust is indexed by policy.IdentityProvider.TrustHash, so keys are never used under settings other than those that
	// they were fetched with.
	byTrust map[string]*entry
}

// NewCache returns an empty cache. Getenv reads the providers' credentials.
func NewCache(getenv func(string) string) *Cache {
	// A fetch serves every request that waits for it, so it does not end with the one that started it.
	fetch := func(provider *policy.IdentityProvider) ([]jose.JSONWebKey, error) {
		return Fetch(context.Background(), provider, getenv)
	}
	return &Cache{fetch: fetch, byTrust: map[string]*entry{}}
}

// entry is what is known of one provider. The cache's mutex guards it.
type entry struct {
	keySet
	usedAt  time.Time
	fetches *rate.Limiter
	// fetching is closed when the fetch that is under way ends. It is nil if there is none.
	fetching chan struct{}
	waiting  int
}

// keySet is the result of a provider's fetches so far.
type keySet struct {
	keys      []jose.JSONWebKey
	fetchedAt time.Time
	// isDown is set if the last fetch failed.
	isDown bool
}

// Verify checks that one of a provider's keys signed a token, which must have one signature. The error is ErrNotSigned or
// ErrUnavailable.
func (c *Cache) Verify(ctx context.Context, provider *policy.IdentityProvider, token *jose.JSONWebSignature) error {
	known, set := c.lookUp(provider)
	if set.isUsable() && set.signed(token) {
		if time.Since(set.fetchedAt) >= refreshAge {
			c.mu.Lock()
			c.startFetch(known, provider)
			c.mu.Unlock()
		}
		return nil
	}

	// The keys are too old, or the provider may have a new one.
	set, err := c.refresh(ctx, known, provider)
	switch {
	case err != nil:
		return err
	case set.isUsable() && set.signed(token):
		return nil
	case set.isDown || !set.isUsable():
		return ErrUnavailable
	default:
		return ErrNotSigned
	}
}

func (c *Cache) lookUp(provider *policy.IdentityProvider) (*entry, keySet) {
	hash := provider.TrustHash()
	c.mu.Lock()
	defer c.mu.Unlock()
	known := c.byTrust[hash]
	if known == nil {
		// This forgets the providers of earlier policies.
		maps.DeleteFunc(c.byTrust, func(_ string, other *entry) bool { return time.Since(other.usedAt) > maxAgeWhileDown })
		known = &entry{fetches: rate.NewLimiter(rate.Every(fetchInterval), fetchBurst)}
		c.byTrust[hash] = known
	}
	known.usedAt = time.Now()
	return known, known.keySet
}

// refresh fetches a provider's keys if its rate allows, and returns what is known afterwards. While the provider is down,
// only the request that starts a fetch waits for it.
func (c *Cache) refresh(ctx context.Context, known *entry, provider *policy.IdentityProvider) (keySet, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	started := c.startFetch(known, provider)
	fetching := known.fetching
	if fetching == nil || (known.isDown && !started) {
		return known.keySet, nil
	}
	if known.waiting >= maxWaiting {
		return keySet{}, ErrUnavailable
	}

	known.waiting++
	c.mu.Unlock()
	select {
	case <-fetching:
	case <-ctx.Done():
	}
	c.mu.Lock()
	known.waiting--
	if ctx.Err() != nil {
		return keySet{}, ErrUnavailable
	}
	return known.keySet, nil
}

// startFetch starts a fetch, unless one is under way or there have been too many. The caller holds the mutex.
func (c *Cache) startFetch(known *entry, provider *policy.IdentityProvider) (started bool) {
	if known.fetching != nil || !known.fetches.Allow() {
		return false
	}
	known.fetching = make(chan struct{})
	go func() {
		keys, err := c.fetch(provider)
		c.mu.Lock()
		defer c.mu.Unlock()
		if err == nil {
			known.keySet = keySet{keys: keys, fetchedAt: time.Now()}
		} else if !known.isDown {
			known.isDown = true
			slog.Warn("an identity provider's keys cannot be fetched", "provider", provider.Name, "cause", err)
		}
		close(known.fetching)
		known.fetching = nil
	}()
	return true
}

func (s keySet) isUsable() bool {
	age := time.Since(s.fetchedAt)
	return age < maxAge || (s.isDown && age < maxAgeWhileDown)
}

// signed reports whether one of the keys made the token's signature. Keys and addresses in the token's own header count
// for nothing.
func (s keySet) signed(token *jose.JSONWebSignature) bool {
	header := token.Signatures[0].Header
	for _, key := range s.keys {
		if !policy.IsUnsetOr(header.KeyID, key.KeyID) || !policy.IsUnsetOr(key.Algorithm, header.Algorithm) {
			continue
		}
		if _, err := token.Verify(key.Key); err == nil {
			return true
		}
	}
	return false
}
