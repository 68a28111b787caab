package fakes

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"time"
)

// Swipe is a merchant's attempt to charge a card.
type Swipe struct {
	Number, NetworkID string
	Amount            int64
	// MerchantAmount and MerchantCurrency are the merchant's price, if that is not in the card's currency.
	MerchantAmount   int64
	MerchantCurrency string
	// Overrule makes Stripe decide by itself, as it does when the webhook times out. With "approve" it does not ask
	// Remit, and with "decline" it asks and then ignores the response.
	Overrule string
}

// StripeSignature is the header with which Stripe signs a body.
func StripeSignature(body []byte, secret string, at time.Time) string {
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "%d.%s", at.Unix(), body)
	return fmt.Sprintf("t=%d,v1=%x", at.Unix(), mac.Sum(nil))
}

// send posts a webhook event, and reports whether the response is an approval that Stripe would accept.
func (s *Stripe) send(kind string, subject object) (approved bool) {
	var body []byte
	var muted bool
	s.locked(func() {
		if subject["status"] == "expired" && s.webhookVersion < "2025-03-31" { // older versions have no such status
			subject = maps.Clone(subject)
			subject["status"] = "reversed"
		}
		body, _ = json.Marshal(object{
			"id": s.newID("evt"), "object": "event", "api_version": s.webhookVersion, "type": kind, "data": object{"object": subject},
		})
		muted = s.muted && kind != "issuing_authorization.request"
	})
	request, err := http.NewRequest(http.MethodPost, s.Webhook(), bytes.NewReader(body))
	if muted || err != nil {
		return false
	}
	request.Header.Set("Stripe-Signature", StripeSignature(body, StripeWebhookSecret, time.Now()))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	var answer struct{ Approved bool }
	return json.NewDecoder(response.Body).Decode(&answer) == nil && answer.Approved && response.StatusCode == http.StatusOK &&
		response.Header.Get("Stripe-Version") != "" && response.Header.Get("Content-Type") == "application/json"
}

// Authorize runs an authorization, and returns its id and outcome. If unguarded is set, it ignores the card's own
// status and limit, so that only Remit's checks are tested.
func (s *Stripe) Authorize(swipe Swipe, unguarded bool) (id string, approved bool) {
	var asked object
	var card *Card
	s.locked(func() {
		card = s.card(func(c *Card) bool { return c.Number == swipe.Number })
		id = s.newID("iauth")
		limit, _ := strconv.ParseInt(card.Limit, 10, 64)
		approved = unguarded || (card.Status == "active" && (card.Limit == "" || s.authorized(card)+swipe.Amount <= limit))
		merchantAmount, merchantCurrency := cmp.Or(swipe.MerchantAmount, swipe.Amount), cmp.Or(swipe.MerchantCurrency, card.Currency)
		asked = object{
			"id": id, "object": "issuing.authorization", "amount": 0,
			"currency": card.Currency, "card": card.object(), "created": unixNow(),
			"merchant_data": object{"network_id": swipe.NetworkID}, "status": "pending", "approved": false, "request_history": []object{},
			"merchant_amount": merchantAmount, "merchant_currency": merchantCurrency, "transactions": []object{},
			"pending_request": object{
				"amount": swipe.Amount, "currency": card.Currency, "merchant_amount": merchantAmount, "merchant_currency": merchantCurrency,
			},
		}
	})
	approved = approved && (swipe.Overrule == "approve" || s.send("issuing_authorization.request", asked)) && swipe.Overrule != "decline"
	made := maps.Clone(asked)
	made["amount"] = swipe.Amount
	made["approved"] = approved
	made["pending_request"] = nil
	made["request_history"] = []object{{"approved": approved}}
	s.locked(func() {
		s.authorizations = append(s.authorizations, made)
		if !approved {
			made["status"] = "closed"
			return
		}
		if swipe.Amount > 100 { // a check for up to 1.00 does not use the card up
			card.paymentsLeft--
		}
		if card.paymentsLeft == 0 {
			card.Status = "canceled"
		}
	})
	s.send("issuing_authorization.created", made)
	return id, approved
}

// authorized returns how much of a card's limit its authorizations take.
func (s *Stripe) authorized(card *Card) (total int64) {
	for _, each := range s.authorizations {
		used, _ := each["card"].(object)
		if amount, _ := each["amount"].(int64); used["id"] == card.ID && each["approved"] == true && each["status"] != "reversed" {
			total += amount
		}
	}
	return total
}

func (s *Stripe) authorization(id string) (found object) {
	s.locked(func() { found = s.authorizations[withID(s.authorizations, id)] })
	return found
}

// Increment asks to raise an authorization by the amount.
func (s *Stripe) Increment(id string, amount int64) (approved bool) {
	var asked object
	authorization := s.authorization(id)
	s.locked(func() { asked = maps.Clone(authorization) })
	asked["pending_request"] = object{"amount": amount, "currency": asked["currency"]}
	approved = s.send("issuing_authorization.request", asked)
	s.locked(func() {
		history, _ := authorization["request_history"].([]object)
		authorization["request_history"] = append(history, object{"approved": approved})
	})
	return approved
}

// End gives an authorization a status: closed, reversed or expired.
func (s *Stripe) End(id, status string) {
	authorization := s.authorization(id)
	s.locked(func() { authorization["status"] = status })
	s.send("issuing_authorization.updated", authorization)
}

// Transact books a capture or a refund on an authorization's card. As in Stripe, the amount is negative when money
// leaves. A transaction that is not linked does not name the authorization.
func (s *Stripe) Transact(id, kind string, amount int64, linked bool) {
	authorization := s.authorization(id)
	var made object
	s.locked(func() {
		card, _ := authorization["card"].(object)
		made = object{
			"id": s.newID("ipi"), "object": "issuing.transaction", "type": kind,
			"amount": amount, "currency": card["currency"], "card": card["id"],
			"authorization": nil, "merchant_data": authorization["merchant_data"], "created": unixNow(),
		}
		if whole, _ := authorization["amount"].(int64); whole > 0 {
			price, _ := authorization["merchant_amount"].(int64)
			made["merchant_amount"], made["merchant_currency"] = amount*price/whole, authorization["merchant_currency"]
		}
		s.transactions = append(s.transactions, made)
		if linked {
			earlier, _ := authorization["transactions"].([]object)
			made["authorization"] = id
			authorization["transactions"] = append(earlier, made)
		}
	})
	s.send("issuing_transaction.created", made)
	s.send("issuing_transaction.created", made) // an event can come twice
}

// Approved returns the ids and amounts of the approved authorizations.
func (s *Stripe) Approved() (ids []string, amounts []int64) {
	s.locked(func() {
		for _, each := range s.authorizations {
			if amount, _ := each["amount"].(int64); each["approved"] == true {
				ids, amounts = append(ids, fmt.Sprint(each["id"])), append(amounts, amount)
			}
		}
	})
	return ids, amounts
}
