package client

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"sync"
	"time"
)

// IntentIDHeader is a request header with the intent id under which a [Payer] buys. Requests with the same id share one
// payment. The payer does not pass the header on.
const IntentIDHeader = "Remit-Intent-Id"

const (
	// retryWindow is how long after a request's failure an identical request counts as its retry.
	//remit:limit Spending | duration | Time in which a client's payer takes an identical request for the retry of a failed one | It is a new purchase, unless it has an id
	retryWindow = 5 * time.Minute
	// maxUnfinished limits the purchases that one payer keeps for retries.
	//remit:limit Spending | count | Failed requests that a client's payer remembers | The oldest is forgotten
	maxUnfinished = 10_000
)

// purchase is the buying of one response, over all attempts of its request.
type purchase struct {
	intentID string
	// fingerprint identifies the request. It is empty if the caller gave an id, by which its retries are known.
	fingerprint string
	// retryUntil is zero until an attempt has failed.
	retryUntil time.Time
	// wasRefused is true if Remit, the payer or the merchant said no to the last attempt.
	wasRefused bool
}

// unfinishedPurchases holds the purchases whose requests failed, oldest first. With it a retry that has no id sends the
// first signature again, and does not pay a second time.
type unfinishedPurchases struct {
	mu        sync.Mutex
	purchases []purchase
}

// purchaseFor returns the purchase that a request makes or retries. It takes an unfinished purchase off the list, so
// that each failed request has one retry, and identical requests that run side by side do not share a signature.
func (u *unfinishedPurchases) purchaseFor(request *http.Request, body []byte, merchantID string, now time.Time) purchase {
	if id := request.Header.Get(IntentIDHeader); id != "" {
		return purchase{intentID: id}
	}
	if key := request.Header.Get("Idempotency-Key"); key != "" {
		// The key is hashed, because intent ids stay in the log. The Python and TypeScript clients derive the same id.
		sum := sha256.Sum256([]byte(merchantID + "\n" + key))
		return purchase{intentID: fmt.Sprintf("x402-%x", sum[:16])}
	}

	fingerprint := fingerprintOf(request, body)
	u.mu.Lock()
	defer u.mu.Unlock()
	u.purchases = slices.DeleteFunc(u.purchases, func(p purchase) bool { return !now.Before(p.retryUntil) })
	at := slices.IndexFunc(u.purchases, func(p purchase) bool { return p.fingerprint == fingerprint })
	if at < 0 {
		return purchase{intentID: "x402-" + rand.Text(), fingerprint: fingerprint}
	}
	found := u.purchases[at]
	u.purchases = slices.Delete(u.purchases, at, at+1)
	return found
}

// keep saves a purchase whose attempt has failed, for the retry. One refusal after another does not extend the time,
// because a program that polls a URL would then never buy again.
func (u *unfinishedPurchases) keep(failed purchase, isRefused bool, now time.Time) {
	if failed.fingerprint == "" {
		return
	}
	if !isRefused || !failed.wasRefused {
		failed.retryUntil = now.Add(retryWindow)
	}
	failed.wasRefused = isRefused
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.purchases) == maxUnfinished {
		u.purchases = u.purchases[1:]
	}
	u.purchases = append(u.purchases, failed)
}

// fingerprintOf hashes a request's method, URL and body. It leaves out the boundary of a multipart body, which
// libraries choose anew for each attempt.
func fingerprintOf(request *http.Request, body []byte) string {
	if _, parameters, _ := mime.ParseMediaType(request.Header.Get("Content-Type")); parameters["boundary"] != "" {
		body = bytes.ReplaceAll(body, []byte(parameters["boundary"]), nil)
	}
	hash := sha256.New()
	fmt.Fprintln(hash, request.Method, request.URL)
	hash.Write(body)
	return string(hash.Sum(nil))
}
