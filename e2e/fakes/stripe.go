package fakes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The API key that the fake Stripe accepts, the secret that it signs events with, and its one cardholder.
const (
	StripeKey           = "sk_test_fake"
	StripeWebhookSecret = "whsec_fake"
	StripeCardholder    = "ich_fake"
)

// stripePageSize limits a page of a list. It is small, so that every test exercises paging.
const stripePageSize = 2

// Stripe is Stripe Issuing. This file has its API, and stripe_network.go has the card network behind it.
type Stripe struct {
	*httptest.Server
	// Webhook returns the address that events are sent to.
	Webhook func() string

	mu                           sync.Mutex
	cards                        []*Card
	authorizations, transactions []object
	idempotent                   map[string]createdCard
	requests                     []Request
	serial                       int
	lostReplies                  int
	muted, down                  bool
	disputes                     []object
	failures                     []CardFailure
	unfinished                   []*Card
	webhookVersion, currency     string
}

// Card is a virtual card, with its limit as it came over the wire.
type Card struct {
	ID, Number, Currency, Limit, Status string
	metadata                            object
	paymentsLeft                        int
	created                             int64
}

type createdCard struct {
	form string
	// card is nil if the request has failed.
	card *Card
}

// Request is a request that the API has received.
type Request struct{ Method, Target, Body string }

// NewStripe starts a fake Stripe. Set its Webhook before any card is used.
func NewStripe() *Stripe {
	s := &Stripe{idempotent: map[string]createdCard{}, webhookVersion: "2026-03-25.dahlia"}
	mux := http.NewServeMux()
	for pattern, serve := range map[string]func(*http.Request, url.Values) (int, any){
		"POST /v1/issuing/cards": s.createCard, "GET /v1/issuing/cards/{id}": s.getCard, "POST /v1/issuing/cards/{id}": s.updateCard,
		"GET /v1/issuing/authorizations/{id}": s.getAuthorization,
		"GET /v1/issuing/cards":               s.listCards, "GET /v1/issuing/disputes": s.listDisputes, "GET /v1/issuing/disputes/{id}": s.getDispute,
		"GET /v1/issuing/authorizations": func(_ *http.Request, form url.Values) (int, any) { return s.list(s.authorizations, form) },
		"GET /v1/issuing/transactions":   func(_ *http.Request, form url.Values) (int, any) { return s.list(s.transactions, form) },
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, serve) })
	}
	s.Server = httptest.NewServer(mux)
	return s
}

func stripeError(status int, kind, message string) (int, any) {
	return status, object{"error": object{"type": kind, "message": message}}
}

func (s *Stripe) serve(w http.ResponseWriter, r *http.Request, serve func(*http.Request, url.Values) (int, any)) {
	body, _ := io.ReadAll(r.Body)
	form, _ := url.ParseQuery(r.URL.RawQuery + "&" + string(body))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, Request{r.Method, r.URL.RequestURI(), string(body)})
	status, answer := stripeError(http.StatusUnauthorized, "invalid_request_error", "Invalid API Key provided")
	if s.down {
		w.Header().Set("Stripe-Should-Retry", "false")
		status, answer = stripeError(http.StatusServiceUnavailable, "api_error", "down")
	} else if r.Header.Get("Authorization") == "Bearer "+StripeKey {
		status, answer = serve(r, form)
	}
	if r.Method == http.MethodPost && s.lostReplies > 0 {
		s.lostReplies--
		panic(http.ErrAbortHandler)
	}
	if status == http.StatusInternalServerError { // the answer is saved, so a retry would be in vain
		w.Header().Set("Stripe-Should-Retry", "false")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer)
}

func (s *Stripe) newID(prefix string) string {
	s.serial++
	return fmt.Sprintf("%s_%d", prefix, s.serial)
}

func (c *Card) object() object {
	return object{
		"id": c.ID, "object": "issuing.card", "currency": c.Currency, "created": c.created,
		"status": c.Status, "metadata": c.metadata, "exp_month": 8, "exp_year": 2031,
	}
}

const limitField = "spending_controls[spending_limits][0]"

func (s *Stripe) createCard(r *http.Request, form url.Values) (int, any) {
	key := r.Header.Get("Idempotency-Key")
	if earlier, repeated := s.idempotent[key]; repeated {
		if earlier.form != form.Encode() {
			return stripeError(http.StatusBadRequest, "idempotency_error", "other parameters")
		}
		return earlier.answer()
	}
	if s.currency != "" && form.Get("currency") != s.currency {
		return http.StatusBadRequest, object{"error": object{"type": "invalid_request_error", "param": "currency"}}
	}
	payments, _ := strconv.Atoi(form.Get("lifecycle_controls[cancel_after][payment_count]"))
	if currency := form.Get("currency"); form.Get("type") != "virtual" ||
		form.Get("cardholder") != StripeCardholder || currency != strings.ToLower(currency) ||
		(form.Has(limitField+"[amount]") && form.Get(limitField+"[interval]") != "all_time") || payments == 0 {
		return stripeError(http.StatusBadRequest, "invalid_request_error", "no single-use virtual card")
	}
	card := &Card{
		ID: s.newID("ic"), Currency: form.Get("currency"), Limit: form.Get(limitField + "[amount]"),
		Status: "inactive", metadata: object{}, paymentsLeft: payments, created: unixNow(),
	}
	card.Number = fmt.Sprintf("40000099%08d", s.serial)
	if form.Has("status") {
		card.Status = form.Get("status")
	}
	for name := range form {
		if field, ok := strings.CutPrefix(name, "metadata["); ok {
			card.metadata[strings.TrimSuffix(field, "]")] = form.Get(name)
		}
	}
	outcome, saved := MakesTheCard, createdCard{form.Encode(), card}
	if len(s.failures) > 0 {
		outcome, s.failures, saved.card = s.failures[0], s.failures[1:], nil
	}
	switch outcome {
	case MakesTheCard:
		s.cards = append(s.cards, card)
	case MakesTheCardLater:
		s.unfinished = append(s.unfinished, card)
	}
	s.idempotent[key] = saved
	return saved.answer()
}

func (c createdCard) answer() (int, any) {
	if c.card == nil {
		return stripeError(http.StatusInternalServerError, "api_error", "something went wrong")
	}
	return http.StatusOK, c.card.object()
}

func (s *Stripe) listCards(_ *http.Request, form url.Values) (int, any) {
	var all []object
	for _, card := range s.cards {
		all = append(all, card.object())
	}
	return s.list(all, form)
}

func (s *Stripe) card(wanted func(*Card) bool) *Card {
	if at := slices.IndexFunc(s.cards, wanted); at >= 0 {
		return s.cards[at]
	}
	return nil
}

func (s *Stripe) getCard(r *http.Request, form url.Values) (int, any) {
	card := s.card(func(c *Card) bool { return c.ID == r.PathValue("id") })
	if card == nil {
		return stripeError(http.StatusNotFound, "invalid_request_error", "no such card")
	}
	shown := card.object()
	for _, expanded := range slices.Concat(slices.Collect(maps.Values(form))...) {
		shown[expanded] = map[string]string{"number": card.Number, "cvc": "737"}[expanded]
	}
	return http.StatusOK, shown
}

func (s *Stripe) updateCard(r *http.Request, form url.Values) (int, any) {
	card := s.card(func(c *Card) bool { return c.ID == r.PathValue("id") })
	if card == nil || card.Status == "canceled" || (form.Get("status") != "canceled" && form.Get(limitField+"[interval]") != "all_time") {
		return stripeError(http.StatusBadRequest, "invalid_request_error", "this card cannot be updated so")
	}
	card.Status = cmp.Or(form.Get("status"), card.Status)
	card.Limit = cmp.Or(form.Get(limitField+"[amount]"), card.Limit)
	return http.StatusOK, card.object()
}

func withID(all []object, id string) int {
	return slices.IndexFunc(all, func(each object) bool { return each["id"] == id })
}

func (s *Stripe) getAuthorization(r *http.Request, _ url.Values) (int, any) {
	if at := withID(s.authorizations, r.PathValue("id")); at >= 0 {
		return http.StatusOK, s.authorizations[at]
	}
	return stripeError(http.StatusNotFound, "invalid_request_error", "no such authorization")
}

// list returns one page of a list, newest first.
func (s *Stripe) list(all []object, form url.Values) (int, any) {
	since, _ := strconv.ParseInt(form.Get("created[gte]"), 10, 64)
	if form.Has("starting_after") {
		all = all[:max(withID(all, form.Get("starting_after")), 0)]
	}
	found := []object{}
	for _, each := range slices.Backward(all) {
		created, _ := each["created"].(int64)
		hasStatus := !form.Has("status") || each["status"] == form.Get("status")
		if card, _ := each["card"].(object); created >= since && hasStatus && (!form.Has("card") || card["id"] == form.Get("card")) {
			found = append(found, each)
		}
	}
	return http.StatusOK, object{"object": "list", "data": found[:min(len(found), stripePageSize)], "has_more": len(found) > stripePageSize}
}

func (s *Stripe) locked(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// LoseReplies makes the next count POST requests take effect, and then drops their connections without a response.
func (s *Stripe) LoseReplies(count int) { s.locked(func() { s.lostReplies = count }) }

// Mute drops every webhook event except the real-time authorization request.
func (s *Stripe) Mute(muted bool) { s.locked(func() { s.muted = muted }) }

// Down makes every API request fail.
func (s *Stripe) Down(down bool) { s.locked(func() { s.down = down }) }

// Cards returns every card that has been created.
func (s *Stripe) Cards() (cards []Card) {
	s.locked(func() {
		for _, card := range s.cards {
			cards = append(cards, *card)
		}
	})
	return cards
}

// Requests returns every request that the API has received.
func (s *Stripe) Requests() (requests []Request) {
	s.locked(func() { requests = slices.Clone(s.requests) })
	return requests
}

func unixNow() int64 { return time.Now().Unix() }
