package tokenexchange

import (
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/identity"
	"github.com/remit-gateway/remit/internal/domain/ttlcache"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

const (
	// exchangesPerSecond limits how fast one identity adds to the log. All the replicas of a workload share an identity.
	//remit:limit Identity | count | Token exchanges a second, for one identity at one gateway | 429, once the burst is used
	exchangesPerSecond = 50
	//remit:limit Identity | count | Token exchanges in a burst, for one identity at one gateway | 429
	exchangeBurst = 5000
	// refillTime is how long an empty bucket takes to fill. A bucket that has been unused for so long can be forgotten.
	refillTime = exchangeBurst / exchangesPerSecond * time.Second
	// maxBuckets limits the identities that are counted. Past it, the one that has been quiet the longest is forgotten.
	maxBuckets = 20_000
	// maxIssuing is shared between tenants, so that one with very many identities cannot keep the others waiting.
	//remit:limit Identity | count | Token exchanges that one gateway is recording at once | 429
	maxIssuing = 1024
)

// limiter limits the exchanges that reach the registry. It counts only verified identities that a rule entitles, so a
// stranger can neither fill it nor use up another's share.
type limiter struct {
	issuing fair.Pool

	// mu makes finding or creating a bucket one step.
	mu      sync.Mutex
	buckets *ttlcache.Map[holder, *rate.Limiter]
}

// holder is whom a key is for. A workload has a bucket for each person whom it acts for.
type holder struct{ person, workload api.Subject }

func newLimiter() *limiter {
	return &limiter{issuing: fair.Pool{Limit: maxIssuing}, buckets: ttlcache.New[holder, *rate.Limiter](refillTime, maxBuckets)}
}

// admit counts one exchange. The caller must call release when the registry has answered.
func (l *limiter) admit(entitled *identity.Entitlement) (release func(), err error) {
	if !l.bucketOf(holder{entitled.Identity.Person, entitled.Identity.Workload}).Allow() {
		return nil, refusef(overloaded, "this identity exchanges tokens too often; use each access_token until it is about to expire")
	}
	tenant := entitled.Grant.Tenant
	if !l.issuing.Take(tenant, 1) {
		return nil, refusef(overloaded, "this tenant exchanges more tokens than can be recorded; retry shortly")
	}
	return func() { l.issuing.Release(tenant, 1) }, nil
}

func (l *limiter) bucketOf(who holder) *rate.Limiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	bucket, kept := l.buckets.Get(who)
	if !kept {
		bucket = rate.NewLimiter(exchangesPerSecond, exchangeBurst)
	}
	l.buckets.Put(who, bucket, 1)
	return bucket
}
