package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/remit-gateway/remit/api"
)

// The headers of x402, version 2.
const (
	challengeHeader  = "Payment-Required"
	signatureHeader  = "Payment-Signature"
	settlementHeader = "Payment-Response"
)

const (
	// maxChallengeBytes limits the header that a payer passes on to Remit.
	//remit:limit Spending | bytes | The `PAYMENT-REQUIRED` header that a client's payer accepts
	maxChallengeBytes = 64 << 10
	// maxPaidBodyBytes limits the body of a request to a merchant, which is kept in memory to be sent twice.
	//remit:limit Spending | bytes | The body of a request that a client's payer sends to a merchant
	maxPaidBodyBytes = 64 << 20
)

// Transport returns a transport that pays for requests. When a merchant answers 402 with a challenge, it gets a spend
// token for exactly the price, has Remit sign the payment, and sends the request once more with the signature. It waits
// for an approval as [Client.Spend] does, until the request's context ends. next sends the requests to the merchants,
// and defaults to [http.DefaultTransport]. It never sees Remit's key.
//
// One request is paid for at most once, redirects included. A retry sends the first signature again. A request is a
// retry if it has the same [IntentIDHeader] or Idempotency-Key as an earlier one or, without either, if an identical
// request has failed in the last five minutes.
//
// If no signature was sent, the error is a [*NotPaid], a [*Denied], or the reason that Remit or the merchant gave no
// answer. After that it is a [*PaymentUnconfirmed]. A 402 without a challenge of x402 version 2 is returned as a
// response.
func (p *Payer) Transport(next http.RoundTripper) http.RoundTripper {
	if next == nil {
		next = http.DefaultTransport
	}
	return &payingTransport{payer: p, next: next}
}

type payingTransport struct {
	payer *Payer
	next  http.RoundTripper
}

// attempt is the state of one attempt of a request, which lasts through its redirects.
type attempt struct {
	payer *Payer
	// origin is that of the first URL. It becomes empty once a redirect leaves that origin.
	origin string
	// purchase is set once a challenge is to be paid, and payment once the signature is about to be sent.
	purchase *purchase
	payment  *Payment
	kept     sync.Once
}

// attemptKey is the key under which the request of a response holds its attempt, for the redirect to find.
type attemptKey struct{ payer *Payer }

// attemptOf returns the attempt that a redirect continues, or else a new one.
func (p *Payer) attemptOf(request *http.Request) *attempt {
	origin := originOf(request.URL)
	if request.Response == nil || request.Response.Request == nil {
		return &attempt{payer: p, origin: origin}
	}
	earlier, found := request.Response.Request.Context().Value(attemptKey{p}).(*attempt)
	if !found {
		return &attempt{payer: p} // another transport got the redirect
	}
	if earlier.origin != origin {
		earlier.origin = ""
	}
	return earlier
}

func (t *payingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Header.Get(signatureHeader) != "" {
		return t.next.RoundTrip(outgoing(request, nil, "")) // the caller pays for this one itself
	}
	a := t.payer.attemptOf(request)
	response, err := t.exchange(a, request)
	if err != nil {
		return nil, a.fail(err)
	}
	// This also keeps the signature from whoever logs the response's request.
	response.Request = request.WithContext(context.WithValue(request.Context(), attemptKey{t.payer}, a))
	switch {
	case a.payment == nil:
	case response.StatusCode == http.StatusPaymentRequired:
		_ = response.Body.Close()
		a.keep(true)
		return nil, a.fail(rejectionIn(response.Header))
	case response.StatusCode >= http.StatusBadRequest:
		a.keep(false)
	case response.StatusCode >= http.StatusOK && response.StatusCode < http.StatusMultipleChoices:
		response.Body = &paidBody{ReadCloser: response.Body, attempt: a}
	}
	return response, nil
}

// exchange sends a request and, if the answer is the attempt's first challenge, sends it again with a payment.
func (t *payingTransport) exchange(a *attempt, request *http.Request) (*http.Response, error) {
	var body []byte
	if t.payer.merchants[a.origin] != "" && a.payment == nil {
		var err error
		body, err = readBody(request)
		if err != nil {
			return nil, err
		}
	}
	response, err := t.next.RoundTrip(outgoing(request, body, ""))
	if err != nil {
		return nil, err
	}
	challenge := response.Header.Get(challengeHeader)
	if response.StatusCode != http.StatusPaymentRequired || challenge == "" || a.payment != nil {
		return response, nil
	}
	_ = response.Body.Close()
	signature, err := a.pay(request, body, challenge)
	if err != nil {
		return nil, err
	}
	return t.next.RoundTrip(outgoing(request, body, signature))
}

// pay returns the signature that pays a challenge.
func (a *attempt) pay(request *http.Request, body []byte, challenge string) (signature string, err error) {
	p := a.payer
	origin := originOf(request.URL)
	merchantID := p.merchants[origin]
	switch {
	case merchantID == "":
		return "", &NotPaid{Reason: ReasonUnknownOrigin, Message: origin + " asks for payment, and is not among the payer's merchants."}
	case origin != a.origin:
		return "", &NotPaid{Reason: ReasonRedirected, Message: "Another origin redirected the request to " + origin + ", which asks for payment."}
	case len(challenge) > maxChallengeBytes:
		return "", &NotPaid{Reason: api.ReasonBadChallenge, Message: fmt.Sprintf("The challenge is longer than %d bytes.", maxChallengeBytes)}
	}
	a.purchase = new(p.unfinished.purchaseFor(request, body, merchantID, time.Now()))
	memo := cmp.Or(request.Method, http.MethodGet) + " " + request.URL.Hostname() + cmp.Or(request.URL.EscapedPath(), "/")
	memo = fmt.Sprintf("%.*s", api.MaxMemoLength, memo)
	a.payment, signature, err = p.sign(withoutTrace{request.Context()}, a.purchase.intentID, merchantID, memo, challenge)
	if err == nil && p.options.OnPayment != nil {
		p.options.OnPayment(*a.payment)
	}
	return signature, err
}

// fail ends the attempt, and returns the error for the caller. It keeps the purchase for a retry, unless that was new
// and has been refused, which leaves nothing to continue.
func (a *attempt) fail(cause error) error {
	switch {
	case a.payment != nil:
		a.keep(false)
		return &PaymentUnconfirmed{Payment: *a.payment, Cause: cause}
	case a.purchase == nil:
	case !isRefusal(cause):
		a.keep(false)
	case !a.purchase.retryUntil.IsZero():
		a.keep(true)
	}
	return cause
}

// keep saves the attempt's purchase for a retry. Only its first call counts.
func (a *attempt) keep(isRefused bool) {
	a.kept.Do(func() { a.payer.unfinished.keep(*a.purchase, isRefused, time.Now()) })
}

// paidBody is the body of a response that was paid for. If it breaks off, the attempt has failed after all.
type paidBody struct {
	io.ReadCloser
	attempt *attempt
}

func (b *paidBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.attempt.fail(err)
	}
	return n, err
}

// readBody reads and closes the body of a request. It returns nil if there is none.
func readBody(request *http.Request) ([]byte, error) {
	if request.Body == nil || request.Body == http.NoBody {
		return nil, nil
	}
	defer request.Body.Close()
	body, err := io.ReadAll(io.LimitReader(request.Body, maxPaidBodyBytes+1))
	if len(body) > maxPaidBodyBytes {
		return nil, &NotPaid{Reason: ReasonBodyTooLarge, Message: fmt.Sprintf("The request's body is longer than %d bytes.", maxPaidBodyBytes)}
	}
	return body, err
}

// outgoing returns the request to send, with the body unless that is nil, and the signature unless that is empty. It is
// a copy, because http.Client builds a redirect from the original, which must therefore never hold the signature.
func outgoing(original *http.Request, body []byte, signature string) *http.Request {
	sent := original.Clone(original.Context())
	sent.Header.Del(IntentIDHeader)
	if signature != "" {
		sent.Header.Set(signatureHeader, signature)
	}
	if body != nil {
		sent.Body = io.NopCloser(bytes.NewReader(body))
		sent.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		sent.ContentLength = int64(len(body))
	}
	return sent
}
