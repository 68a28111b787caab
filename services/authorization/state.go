// Package authorization judges intents against the registry, and answers them once the ledger has had its say.
package authorization

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/catalog"
	"github.com/remit-gateway/remit/internal/policy"
)

// stage is how far an intent has come.
type stage uint8

const (
	// judged is waiting for the judgement's place in the log, or for the ledger.
	judged stage = iota
	// void has no decision: the registry changed first, or the ledger came too late. It is judged again if it is asked again.
	void
	denied
	allowed
	// ended was allowed, and has been completed or has expired.
	ended
)

// intent is all that is needed to give the same answer again.
type intent struct {
	call  *events.Call
	stage stage
	// closedAt is when the retry window began, or zero while the intent is open.
	closedAt time.Time

	denial     *events.BudgetRefused // also stands for a denial by the registry
	limits     []api.Remaining
	tool       *policy.ToolRules
	allowedAt  time.Time
	signingKey *events.SigningKeyCreated
}

// state remembers intents while they are open, and for the retry window after.
type state struct {
	*catalog.Catalog
	settings Settings

	intents map[events.IntentKey]*intent
	closed  []*intent // in the order of closing
	// signingKeys is oldest first.
	signingKeys []*events.SigningKeyCreated
}

func newState(settings Settings) *state {
	return &state{Catalog: catalog.New(), settings: settings, intents: map[events.IntentKey]*intent{}}
}

// Apply only notes that a judgement was made. Whether it counts depends on its place in the log, which Observe sees.
func (s *state) Apply(event events.Event) error {
	switch data := event.Data.(type) {
	case *events.IntentCleared:
		s.intents[data.IntentKey] = &intent{call: &data.Call}
	case *events.IntentDenied:
		s.intents[data.IntentKey] = &intent{call: &data.Call}
	}
	return nil
}

func (*state) Due(time.Time) events.Data { return nil }

func (s *state) Observe(commit *events.Commit) error {
	defer s.forget(commit.Time)
	return commit.Each(s.observe)
}

func (s *state) observe(event events.Event) error {
	switch data := event.Data.(type) {
	case *events.IntentCleared:
		s.update(&data.CallRef, func(i *intent) {
			if i.tool = s.Policy.Tools[data.Tool]; s.Voids(&data.Call) {
				s.close(i, void, event.Time)
			}
		})
	case *events.IntentDenied:
		s.update(&data.CallRef, func(i *intent) {
			i.denial = &events.BudgetRefused{Reason: data.Reason, Message: data.Message}
			s.deny(i, s.Voids(&data.Call), event.Time)
		})
	case *events.BudgetRefused:
		s.update(&data.CallRef, func(i *intent) {
			i.denial, i.limits = data, data.Limits
			s.deny(i, data.Reason == events.ReasonDeadlinePassed, event.Time)
		})
	case *events.BudgetReserved:
		s.update(&data.CallRef, func(i *intent) {
			i.stage, i.limits, i.allowedAt, i.signingKey = allowed, data.Limits, event.Time, s.signingKey()
		})
	case *events.BudgetSettled:
		s.update(&data.CallRef, func(i *intent) { s.close(i, ended, event.Time) })
	case *events.BudgetExpired:
		s.update(&data.CallRef, func(i *intent) { s.close(i, ended, event.Time) })
	case *events.SigningKeyCreated:
		s.signingKeys = append(s.signingKeys, data)
	default:
		return s.Fold(event)
	}
	return nil
}

// update changes a call's intent, unless it has closed or its id has passed to another call.
func (s *state) update(ref *events.CallRef, change func(*intent)) {
	if i := s.intents[ref.IntentKey]; i != nil && i.call.CallID == ref.CallID && i.closedAt.IsZero() {
		change(i)
	}
}

func (s *state) deny(i *intent, isVoid bool, at time.Time) {
	if isVoid {
		s.close(i, void, at)
	} else {
		s.close(i, denied, at)
	}
}

func (s *state) close(i *intent, last stage, at time.Time) {
	i.stage, i.closedAt = last, at
	s.closed = append(s.closed, i)
}

func (s *state) forget(now time.Time) {
	for len(s.closed) > 0 && s.pastWindow(s.closed[0], now) {
		if key := s.closed[0].call.IntentKey; s.intents[key] == s.closed[0] {
			delete(s.intents, key)
		}
		s.closed[0], s.closed = nil, s.closed[1:]
	}
}

func (s *state) pastWindow(i *intent, now time.Time) bool {
	return !i.closedAt.IsZero() && now.Sub(i.closedAt) > s.settings.RetryWindow
}

// remembered returns the intent with this id, or nil.
func (s *state) remembered(key events.IntentKey, now time.Time) *intent {
	if i := s.intents[key]; i != nil && !s.pastWindow(i, now) {
		return i
	}
	return nil
}

// signingKey returns the key that signs new permits, or nil before the first.
func (s *state) signingKey() *events.SigningKeyCreated {
	if len(s.signingKeys) == 0 {
		return nil
	}
	return s.signingKeys[len(s.signingKeys)-1]
}
