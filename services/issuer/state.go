// Package issuer is the spend-issuer service. It turns the ledger's holds into spend tokens, judges each use of one,
// and speaks to the rails.
package issuer

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/schedule"
	"github.com/remit-gateway/remit/internal/eventlog/outbox"
	"github.com/remit-gateway/remit/internal/secrets/signing"
)

// task holds its tokens, oldest first. They are remembered for as long as it is.
type task = payment.Task[[]*token]

type state struct {
	*catalog.Catalog
	signingKeys signing.Keys
	tasks       payment.Tasks[[]*token]

	// cleared holds the purchases that wait for the ledger, and reserved those that wait for their token.
	cleared  map[string]*purchase
	reserved []*purchase

	tokens map[string]*token // by nonce
	// listed is in the order of issue, and may hold some that are forgotten.
	listed  []*token
	issued  uint64
	timers  schedule.Timers[*token]
	unspent unspentTokens

	// lapsing holds the tokens with a use that a rail has yet to charge, or to give up.
	lapsing map[*token]bool
	cards   map[string]*token // by card id
	// retired holds the ids of the cards to cancel, under their nonces.
	retired outbox.Queue[string]
	bank    transfers
	reports reports
	// usesChain is set by the first x402 signature.
	usesChain bool
}

func newState() *state {
	return &state{
		Catalog: catalog.New(), tasks: payment.Tasks[[]*token]{}, cleared: map[string]*purchase{}, tokens: map[string]*token{},
		unspent: unspentTokens{}, lapsing: map[*token]bool{}, cards: map[string]*token{}, bank: transfers{files: map[string]*file{}},
		reports: reports{seen: map[string]bool{}, cursors: map[source]cursor{}},
	}
}

func (s *state) Observe(commit *events.Commit) error { return commit.Each(s.observe) }

func (s *state) observe(event events.Event) error {
	switch data := event.Data.(type) {
	case *events.IntentCleared:
		if data.TaskID != "" && !s.Voids(&data.Call) {
			s.cleared[data.CallID] = &purchase{&data.Call, s.Policy}
		}
	case *events.BudgetReserved:
		if held := s.cleared[data.CallID]; held != nil {
			s.reserved = append(s.reserved, held)
			delete(s.cleared, data.CallID)
		}
	case *events.BudgetRefused:
		delete(s.cleared, data.CallID)
	case *events.BudgetDeferred:
		delete(s.cleared, data.CallID)
	case *events.SigningKeyCreated, *events.SigningKeyRetired:
		s.signingKeys.Observe(data)
	case *events.SettlementRecorded:
		if t := s.tokens[data.Record.Nonce]; t != nil && t.CallID == data.CallID {
			t.book(data)
			s.plan(t)
		}
	case *events.TaskOpened, *events.ExceptionRaised, *events.ExceptionResolved:
		s.tasks.Fold(event)
	case *events.TaskClosed:
		for _, t := range tokensOf(s.tasks.Fold(event)) {
			s.plan(t)
		}
	case *events.LogRecovered:
		s.signingKeys.Observe(data)
		for _, t := range s.listed {
			if !data.LogIsWhole && s.tokens[t.Nonce] == t {
				t.precedesLoss = true
				s.plan(t)
			}
		}
		return s.Fold(event)
	case *events.KeyRevoked:
		if err := s.Fold(event); err != nil {
			return err
		}
		for _, t := range s.unspent.of(map[string]bool{data.KeyID: true}) {
			s.plan(t)
		}
	case *events.TaskForgotten:
		s.forget(tokensOf(s.tasks.Fold(event)))
	default:
		return s.Fold(event)
	}
	return nil
}

func tokensOf(t *task) []*token {
	if t == nil {
		return nil
	}
	return t.Own
}

func (s *state) forget(tokens []*token) {
	for _, t := range tokens {
		s.timers.Remove(t.timer)
		delete(s.tokens, t.Nonce)
		delete(s.lapsing, t)
		s.unspent.remove(t)
		if t.card != nil {
			delete(s.cards, t.card.id)
			s.retired.Remove(cardLane, t.Nonce)
		}
	}
	if len(s.listed) > 2*len(s.tokens) {
		s.listed = slices.DeleteFunc(s.listed, func(t *token) bool { return s.tokens[t.Nonce] == nil })
		s.bank.forget(s.tokens)
	}
}

func (s *state) Due(now time.Time) events.Data {
	if due := s.timers.Due(now); due != nil {
		next, _ := s.next(due.Value)
		return next
	}
	if len(s.reserved) > 0 && s.signingKeys.Current() != nil {
		return s.issue(s.reserved[0], now)
	}
	return nil
}

// Apply passes over a token that has been forgotten, as a replay may find it.
func (s *state) Apply(event events.Event) error {
	switch data := event.Data.(type) {
	case *events.TokenIssued:
		return s.applyIssued(data, event.Moved)
	case *events.TransfersExported:
		s.bank.applyExported(data, event.Time, s.tokens)
	case *events.RailReported:
		s.applyReported(data, event.Time)
	case *events.RailPolled:
		s.reports.cursors[source{data.Rail, data.Account}] = cursor{data.Cursor, event.Time}
	case *events.DeliveryFailed: // a card that is not cancelled can still be charged, so it goes to the back of the queue
		if s.retired.Has(cardLane, data.ID) {
			s.retired.Remove(cardLane, data.ID)
			s.retired.Add(outbox.Job[string]{ID: data.ID, Lane: cardLane, Value: s.tokens[data.ID].card.id})
		}
	case interface{ Token() *events.TokenRef }:
		if t := s.tokens[data.Token().Nonce]; t != nil {
			s.apply(t, event)
			s.plan(t)
		}
	}
	return nil
}

func (s *state) apply(t *token, event events.Event) {
	t.Fold(event.Data)
	switch data := event.Data.(type) {
	case *events.TokenShared:
		t.sharedWith = append(t.sharedWith, data.KeyID)
	case *events.TokenUsed:
		t.applyUsed(data)
		s.bank.applyUsed(t, data, event.Time)
		s.usesChain = s.usesChain || data.Rail == api.RailX402
	case *events.TokenRefused:
		t.applyRefused(data)
	case *events.UseEnded:
		t.applyEnded(data)
	case *events.CardCreated:
		t.card, s.cards[data.CardID] = &card{id: data.CardID}, t
		s.reports.begin(stripeSource, event.Time)
	case *events.CardRetired:
		t.card.retired = true
		s.retired.Add(outbox.Job[string]{ID: t.Nonce, Lane: cardLane, Value: t.card.id})
	case *events.CardCancelled:
		t.card.cancelled = true
		s.retired.Remove(cardLane, t.Nonce)
	}
}
