package issuer

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/schedule"
	"github.com/remit-gateway/remit/internal/secrets/signing"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// task is a task with its tokens, oldest first. The tokens are remembered for as long as the task is, unless the
// task recurs.
type task = payment.Task[[]*token]

// state is the issuer's fold of the log. It implements runner.Writer for the runner, and rail.View for the rails.
type state struct {
	*catalog.Catalog
	signingKeys signing.Keys
	tasks       payment.Tasks[[]*token]

	// cleared holds the purchases that wait for the ledger's answer, by call id.
	cleared map[string]*purchase
	// reserved holds the purchases that have a hold and wait for their token, in the order of the log.
	reserved []*purchase

	tokens map[string]*token // by nonce
	// listed holds the tokens in the order of issue. It is compacted lazily, so it may hold some that are forgotten.
	listed []*token
	// issued counts all tokens that were ever issued.
	issued uint64
	// timers holds each token that will cause an event by itself, at the time of that event.
	timers  schedule.Timers[*token]
	unspent unspentTokens
	// lapsing holds the tokens with a use that their rail has yet to charge or to give up, by nonce.
	lapsing map[string]*token
	reports reports

	railStates railStates
	// rails points to the fields of railStates.
	rails []rail.Rail `snapshot:"-"`
}

func newState() *state {
	s := &state{
		Catalog: catalog.New(),
		tasks:   payment.Tasks[[]*token]{},
		cleared: map[string]*purchase{},
		tokens:  map[string]*token{},
		unspent: unspentTokens{},
		lapsing: map[string]*token{},
		reports: reports{seen: map[string]bool{}},
	}
	s.rails = s.railStates.init()
	return s
}

func (s *state) Registry() *catalog.Catalog { return s.Catalog }
func (s *state) SigningKeys() *signing.Keys { return &s.signingKeys }

// Observe folds the events of the other services.
func (s *state) Observe(commit *events.Commit) error { return commit.Each(s.observe) }

func (s *state) observe(event events.Event) error {
	switch data := event.Data.(type) {
	case *events.IntentCleared:
		if data.TaskID != "" && !s.Voids(&data.Call) {
			s.cleared[data.CallID] = &purchase{Call: &data.Call, policy: s.Policy}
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
			t.observeSettlement(data)
			s.reschedule(t)
		}
	case *events.SettlementWithdrawn:
		if t := s.tokens[data.Record.Nonce]; t != nil && t.CallID == data.CallID {
			t.observeWithdrawal(data)
			s.reschedule(t)
		}
	case *events.TaskOpened, *events.TaskExtended, *events.ExceptionRaised, *events.ExceptionResolved:
		s.tasks.Fold(event)
	case *events.TaskClosed:
		for _, t := range tokensOf(s.tasks.Fold(event)) {
			s.reschedule(t)
		}
	case *events.TaskForgotten:
		s.forget(tokensOf(s.tasks.Fold(event)))
	case *events.TaskTokenForgotten:
		if t := s.tokens[data.Nonce]; t != nil {
			t.task.Own = payment.WithoutToken(t.task.Own, t)
			s.forget([]*token{t})
		}
	case *events.LogRecovered:
		s.signingKeys.Observe(data)
		if !data.LogIsWhole {
			s.observeLoss()
		}
		return s.Fold(event)
	case *events.KeyRevoked:
		if data.VoidsTokensAndVotes {
			s.observeRevocation(catalog.Targets{KeyIDs: map[string]bool{data.KeyID: true}})
		}
		return s.Fold(event)
	case *events.UserRevoked:
		s.observeRevocation(catalog.Targets{User: data})
		return s.Fold(event)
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

// observeLoss marks every token after the log has lost commits, since any of them may have been used in those.
func (s *state) observeLoss() {
	for _, t := range s.listed {
		if s.tokens[t.Nonce] == t {
			t.precedesLoss = true
			s.reschedule(t)
		}
	}
}

// forget drops tokens that the ledger has forgotten.
func (s *state) forget(tokens []*token) {
	for _, t := range tokens {
		s.timers.Remove(t.timer)
		delete(s.tokens, t.Nonce)
		delete(s.lapsing, t.Nonce)
		s.unspent.remove(t)
		s.Rail(t.Rail).Forget(t.Nonce)
	}
	if len(s.listed) > 2*len(s.tokens) {
		s.listed = slices.DeleteFunc(s.listed, func(t *token) bool { return s.tokens[t.Nonce] == nil })
	}
}

// Due returns the next step in ending a token, or else the token of the oldest reserved purchase.
func (s *state) Due(now time.Time) events.Data {
	if due := s.timers.Due(now); due != nil {
		next, _ := s.nextEvent(due.Value)
		return next
	}
	if len(s.reserved) > 0 && s.signingKeys.Current() != nil {
		return s.issue(s.reserved[0], now)
	}
	return nil
}

// Apply folds one of the issuer's own events, and passes it to the rails. It ignores an event about a token that has
// been forgotten, because a replay can meet that event after the ledger's task.forgotten.
func (s *state) Apply(event events.Event) error {
	switch data := event.Data.(type) {
	case *events.TokenIssued:
		return s.applyIssued(data, event)
	case interface{ Token() *events.TokenRef }:
		if t := s.tokens[data.Token().Nonce]; t != nil {
			s.applyToToken(t, event)
		}
		return nil
	case *events.RailReported:
		s.applyReported(data, event.Time)
	}
	for _, registered := range s.rails {
		registered.Apply(event, s)
	}
	return nil
}

func (s *state) applyToToken(t *token, event events.Event) {
	t.Fold(event.Data)
	switch data := event.Data.(type) {
	case *events.TokenIssued:
		s.noteHolder(t, t.KeyID)
	case *events.TokenShared:
		t.sharedWith = append(t.sharedWith, data.KeyID)
		s.noteHolder(t, data.KeyID)
	case *events.TokenUsed:
		s.applyUsed(t, data)
	case *events.TokenRefused:
		s.applyRefused(t, data)
	case *events.UseEnded:
		t.applyEnded(data)
	}
	s.Rail(t.Rail).Apply(event, s)
	s.reschedule(t)
}
