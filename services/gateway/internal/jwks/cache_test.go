package jwks

import (
	"crypto/ed25519"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/testbed"
)

// signingKey is a public key, and a token that it verifies.
type signingKey struct {
	public jose.JSONWebKey
	token  *jose.JSONWebSignature
}

func newSigningKey(id string) signingKey {
	public, private, _ := ed25519.GenerateKey(nil)
	signer := testbed.Must(jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: jose.JSONWebKey{Key: private, KeyID: id}}, nil))
	text := testbed.Must(testbed.Must(signer.Sign([]byte("{}"))).CompactSerialize())
	return signingKey{jose.JSONWebKey{Key: public, KeyID: id}, testbed.Must(jose.ParseSignedCompact(text, []jose.SignatureAlgorithm{jose.EdDSA}))}
}

// fakeIssuer stands for the network behind a cache. With no keys it hangs until the fetch times out.
type fakeIssuer struct {
	*Cache
	t        *testing.T
	provider *policy.IdentityProvider

	lock    sync.Mutex
	keys    []jose.JSONWebKey
	fetches int
}

func newFakeIssuer(t *testing.T, keys ...jose.JSONWebKey) *fakeIssuer {
	f := &fakeIssuer{Cache: NewCache(nil), t: t, provider: &policy.IdentityProvider{Issuer: "https://issuer.example"}, keys: keys}
	f.fetch = func(provider *policy.IdentityProvider) ([]jose.JSONWebKey, error) {
		f.lock.Lock()
		f.fetches++
		keys := f.keys
		f.lock.Unlock()
		if keys == nil || provider.JWKSURL != "" {
			time.Sleep(fetchTimeout)
			return nil, errors.New("no answer")
		}
		return keys, nil
	}
	t.Cleanup(func() { time.Sleep(fetchTimeout) }) // a fetch in the background must end within the test
	return f
}

func (f *fakeIssuer) publish(keys ...jose.JSONWebKey) {
	synctest.Wait()
	f.lock.Lock()
	defer f.lock.Unlock()
	f.keys = keys
}

func (f *fakeIssuer) expect(what string, key signingKey, want error, wait time.Duration) {
	f.t.Helper()
	started := time.Now()
	if err := f.Verify(f.t.Context(), f.provider, key.token); !errors.Is(err, want) || time.Since(started) != wait {
		f.t.Errorf("%s: got %v after %s; want %v after %s", what, err, time.Since(started), want, wait)
	}
}

func (f *fakeIssuer) expectFetches(want int) {
	f.t.Helper()
	synctest.Wait()
	if f.fetches != want {
		f.t.Errorf("there were %d fetches, not %d", f.fetches, want)
	}
}

func TestANewKeyWorksAtOnceAndAWithdrawnOneEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second, sameID, noID := newSigningKey("1"), newSigningKey("2"), newSigningKey("2"), newSigningKey("")
		f := newFakeIssuer(t, first.public)
		f.expect("the first key", first, nil, 0)
		f.publish(first.public, second.public)
		f.expect("a new key", second, nil, 0)
		f.expect("the first key beside it", first, nil, 0)
		f.expectFetches(2)

		f.publish(second.public)
		time.Sleep(maxAge)
		f.expect("a withdrawn key at an idle gateway", first, ErrNotSigned, 0)
		f.expect("another key with a known id", sameID, ErrNotSigned, 0)
		f.publish(second.public, jose.JSONWebKey{Key: noID.public.Key, KeyID: "3"})
		f.expect("a token that names no key", noID, nil, 0)
		f.publish(jose.JSONWebKey{Key: first.public.Key, KeyID: "1", Algorithm: "RS256"})
		f.expect("a key for another algorithm", first, ErrNotSigned, 0)
	})
}

func TestKeysInUseAreFetchedAgainWithoutAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key := newSigningKey("1")
		f := newFakeIssuer(t, key.public)
		f.expect("at first", key, nil, 0)
		f.publish()
		time.Sleep(refreshAge)
		f.expect("while the issuer is slow", key, nil, 0)
		f.expectFetches(2)
	})
}

func TestUnknownKeysCauseFewFetches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		known, unknown := newSigningKey("1"), newSigningKey("2")
		f := newFakeIssuer(t, known.public)
		for range 100 {
			f.expect("an unknown key", unknown, ErrNotSigned, 0)
		}
		f.expect("a known key meanwhile", known, nil, 0)
		f.expectFetches(fetchBurst)
		f.publish(unknown.public)
		time.Sleep(fetchInterval)
		f.expect("once it is published", unknown, nil, 0)
	})
}

func TestKnownKeysOutlastAnOutageForALimitedTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		known, unknown := newSigningKey("1"), newSigningKey("2")
		f := newFakeIssuer(t, known.public)
		f.expect("before", known, nil, 0)
		f.publish()
		time.Sleep(maxAge)
		f.expect("the request that finds the outage", known, nil, fetchTimeout)
		f.expect("the next", known, nil, 0)
		f.expect("a key that may be new", unknown, ErrUnavailable, 0)
		time.Sleep(maxAgeWhileDown - maxAge)
		f.expect("too long after", known, ErrUnavailable, fetchTimeout)
		f.publish(known.public)
		f.expect("when it is back", known, nil, 0)
	})
}

func TestASlowProviderHoldsFewRequestsAndDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key := newSigningKey("1")
		f := newFakeIssuer(t, key.public)
		f.expect("before", key, nil, 0)

		// The issuer is the same, so this also shows that keys are not used under other settings.
		slow := &policy.IdentityProvider{Issuer: f.provider.Issuer, JWKSURL: "https://slow.example"}
		var waiting sync.WaitGroup
		for range maxWaiting {
			waiting.Go(func() {
				if err := f.Verify(t.Context(), slow, key.token); !errors.Is(err, ErrUnavailable) {
					t.Errorf("a waiting request got %v", err)
				}
			})
		}
		f.expectFetches(2)
		f.expect("the other provider", key, nil, 0)
		f.provider = slow
		f.expect("one request too many", key, ErrUnavailable, 0)
		waiting.Wait()
	})
}
