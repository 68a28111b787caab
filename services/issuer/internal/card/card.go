// Package card is the rail that gives each token a virtual card at Stripe Issuing, and answers for that card when a
// merchant tries to charge it.
//
// The state and the rules do no I/O: card.go folds the rail's events, authorization.go turns Stripe's authorizations
// into uses, and transaction.go and dispute.go make the records for reconciliation. amount.go converts Stripe's amounts.
//
// create_handler.go creates a card, and card_handler.go shows it. webhook_handler.go takes Stripe's events, and passes
// some on to authorization_handler.go and dispute_handler.go. poll_worker.go makes up for webhooks that never came, and
// cancel_worker.go cancels the cards of tokens that have ended. stripe.go has the client.
package card

import (
	"context"

	"github.com/stripe/stripe-go/v85"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/outbox"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

const (
	// cancelPartition is the outbox partition of the cards to cancel. It is stored as the destination of a failed delivery.
	cancelPartition = "stripe"
	// nonceField is the key under which a card's metadata holds its token's nonce.
	nonceField = "remit_nonce"
	// limitInterval makes a card's spending limit cover its whole life.
	limitInterval = "all_time"
)

// Rail implements rail.Rail.
type Rail struct {
	rail.Base
	cardIDs map[string]string // by nonce
	nonces  map[string]string // by card id
	// retired holds a job for each card to cancel. The job's id is the nonce, and its value the card's id.
	retired outbox.Queue[string]
	// cursor is the Unix time at which a complete poll began, or else that of the first card.
	cursor rail.Cursor
}

func stateOf(view rail.View) *Rail { return view.Rail(api.RailCard).(*Rail) }

func (*Rail) Traits() rail.Traits {
	return rail.Traits{Name: api.RailCard, UsesLapse: true, ChargesVary: true, HasUseIDs: true}
}

func (*Rail) Serve(host *rail.Host) rail.Endpoints {
	h := NewHandler(host)
	return rail.Endpoints{
		Routes:  []bus.Route{commands.GetCard.Handle(h.GetCard), commands.StripeEvent.Handle(h.Webhook)},
		Workers: []func(context.Context) error{h.cancelRetiredCards, h.pollStripe},
	}
}

func (r *Rail) Init() {
	r.cardIDs = map[string]string{}
	r.nonces = map[string]string{}
}

func (r *Rail) Apply(event events.Event, view rail.View) {
	switch data := event.Data.(type) {
	case *events.CardCreated:
		view.Token(data.Nonce).Instrument = rail.InstrumentActive
		r.cardIDs[data.Nonce] = data.CardID
		r.nonces[data.CardID] = data.Nonce
		if !r.cursor.IsSet() {
			r.cursor = rail.Cursor{Position: event.Time.Unix(), RecordedAt: event.Time}
		}
	case *events.CardRetired:
		view.Token(data.Nonce).Instrument = rail.InstrumentRetired
		r.queueCancellation(data.Nonce)
	case *events.CardCancelled:
		view.Token(data.Nonce).Instrument = rail.InstrumentCancelled
		r.retired.Remove(cancelPartition, data.Nonce)
	case *events.DeliveryFailed:
		// A card that is not cancelled can still be charged, so the job is never dropped. It goes to the back of the queue.
		if r.retired.Has(cancelPartition, data.ID) {
			r.retired.Remove(cancelPartition, data.ID)
			r.queueCancellation(data.ID)
		}
	case *events.RailPolled:
		if data.Rail == api.RailCard {
			r.cursor = rail.Cursor{Position: data.Cursor, RecordedAt: event.Time}
		}
	}
}

func (r *Rail) queueCancellation(nonce string) {
	r.retired.Add(outbox.Job[string]{ID: nonce, Partition: cancelPartition, Value: r.cardIDs[nonce]})
}

func (r *Rail) Forget(nonce string) {
	delete(r.nonces, r.cardIDs[nonce])
	delete(r.cardIDs, nonce)
	r.retired.Remove(cancelPartition, nonce)
}

func (*Rail) Retire(token *rail.Token) events.Data {
	return &events.CardRetired{TokenRef: token.TokenRef}
}

// tokenOf returns the token of a card. It returns nil if there is no card, or one that Remit has not created.
func tokenOf(view rail.View, card *stripe.IssuingCard) *rail.Token {
	if card == nil {
		return nil
	}
	return view.Token(stateOf(view).nonces[card.ID])
}

// linkCard returns the event that makes a card a token's. It returns nothing if the token is not on this rail, or if
// either the token or the card is already linked.
func linkCard(view rail.View, nonce, cardID string) []events.Data {
	token := view.Token(nonce)
	if token == nil || token.Rail != api.RailCard || token.Instrument != rail.NoInstrument || stateOf(view).nonces[cardID] != "" {
		return nil
	}
	return []events.Data{&events.CardCreated{TokenRef: token.TokenRef, CardID: cardID}}
}
