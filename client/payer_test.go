package client

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/testbed"
)

// The tests in e2e/paying have the payer pay a real merchant. These cover what would take too long there.

func TestAPayerNeedsATaskAMaximumAndOrigins(t *testing.T) {
	merchants := map[string]string{"https://data.example": "data-api"}
	invalid := []PayerOptions{
		{Merchants: merchants, MaxPriceMinor: 1},
		{TaskID: "t", MaxPriceMinor: 1},
		{TaskID: "t", Merchants: merchants},
		{TaskID: "t", MaxPriceMinor: 1, Merchants: map[string]string{"https://data.example": ""}},
	}
	for _, origin := range []string{"", "data.example", "data.example:443", "ftp://data.example", "https://data.example/v1", "https://u@data.example"} {
		invalid = append(invalid, PayerOptions{TaskID: "t", MaxPriceMinor: 1, Merchants: map[string]string{origin: "data-api"}})
	}
	for _, options := range invalid {
		if _, err := New("", "").Payer(options); err == nil {
			t.Errorf("%+v was accepted", options)
		}
	}
}

func TestAnOriginIsTheSameHoweverItIsWritten(t *testing.T) {
	for address, want := range map[string]string{
		"HTTPS://Data.Example:443/a?b":        "https://data.example",
		"http://data.example:80":              "http://data.example",
		"http://data.example:443":             "http://data.example:443",
		"https://data.example:8443":           "https://data.example:8443",
		"https://data.example@other.example/": "https://other.example",
		"http://[::1]:80/":                    "http://[::1]",
	} {
		if got := originOf(testbed.Must(url.Parse(address))); got != want {
			t.Errorf("the origin of %s is %s, want %s", address, got, want)
		}
	}
}

func TestEachFailedRequestHasOneRetryWithinTheWindow(t *testing.T) {
	var unfinished unfinishedPurchases
	start := time.Now()
	ask := func(after time.Duration) purchase {
		return unfinished.purchaseFor(httptest.NewRequest(http.MethodGet, "/prices", nil), nil, "data-api", start.Add(after))
	}
	check := func(what string, got, failed purchase, isRetry bool) {
		t.Helper()
		if (got.intentID == failed.intentID) != isRetry {
			t.Errorf("%s: got %s after the failure of %s", what, got.intentID, failed.intentID)
		}
	}

	first, second := ask(0), ask(0)
	unfinished.keep(first, false, start)
	unfinished.keep(second, false, start)
	check("one retry", ask(0), first, true)
	check("the other retry", ask(0), second, true)
	check("a third request", ask(0), second, false)

	// A failure and a first refusal each start the window again. A second refusal does not.
	unfinished.keep(first, false, start)
	for _, after := range []time.Duration{4 * time.Minute, 8 * time.Minute} {
		retry := ask(after)
		check(fmt.Sprint("after ", after), retry, first, true)
		unfinished.keep(retry, true, start.Add(after))
	}
	check("once the window is over", ask(9*time.Minute), first, false)

	unfinished.keep(first, false, start)
	for range maxUnfinished {
		unfinished.keep(second, false, start)
	}
	check("past the limit", ask(0), first, false)
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func TestALongChallengeIsRefusedUnread(t *testing.T) {
	body := strings.NewReader("unread")
	merchant := roundTripFunc(func(*http.Request) (*http.Response, error) {
		header := http.Header{challengeHeader: {strings.Repeat("A", maxChallengeBytes+1)}}
		return &http.Response{StatusCode: http.StatusPaymentRequired, Header: header, Body: io.NopCloser(body)}, nil
	})
	options := PayerOptions{TaskID: "t", MaxPriceMinor: 1, Merchants: map[string]string{"https://data.example": "data-api"}}
	transport := testbed.Must(New("", "").Payer(options)).Transport(merchant)
	_, err := transport.RoundTrip(httptest.NewRequest(http.MethodGet, "https://data.example/prices", nil)) //nolint:bodyclose // there is no response
	if notPaid, ok := errors.AsType[*NotPaid](err); !ok || notPaid.Reason != api.ReasonBadChallenge || body.Len() != len("unread") {
		t.Errorf("got %v, with %d bytes of the body left", err, body.Len())
	}
}
