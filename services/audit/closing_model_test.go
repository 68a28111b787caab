package audit

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/testbed"
)

// This file has a seeded source of calls, with a naive model of the period in which each cost counts. The payments are
// in closing_payments_test.go.

var simulatedTenants = []string{"acme", "globex", "initech"}

// change is one change of a cost or a count, as the model sees it.
type change struct {
	position uint64
	tenant   string
	// month is the month that the change belongs to.
	month string
	// measure is a kind of cost and its currency, as in "fee EUR", or one of "calls", "tokens" and "purchases".
	measure string
	amount  int64
}

type simulatedCall struct {
	events.Call
	decision api.Verdict
	// cost is what the call costs now.
	cost                        int64
	expired, settled, corrected bool
}

type simulation struct {
	*testbed.Log
	random *rand.Rand
	calls  []*simulatedCall
	tokens []*simulatedToken
	// unmatched holds the records without a token that have not been withdrawn.
	unmatched []*events.SettlementRecorded
	changes   []change
	closings  []*events.MonthClosed
	// accrued counts the changes to an accrual, by their cause.
	accrued map[string]int
}

func pickOne[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func monthOf(at time.Time) string { return at.Format("2006-01") }

// periodOf returns the first month, from the change's own, that was still open when the change was made.
func (s *simulation) periodOf(c change) string {
	month := testbed.Must(time.Parse("2006-01", c.month))
	for slices.ContainsFunc(s.closings, func(closed *events.MonthClosed) bool {
		return (closed.Tenant == "" || closed.Tenant == c.tenant) && closed.Month >= monthOf(month) && closed.LogPosition < c.position
	}) {
		month = month.AddDate(0, 1, 0)
	}
	return monthOf(month)
}

// note records a change that the log's last commit has made.
func (s *simulation) note(tenant string, at time.Time, measure string, amount int64) {
	if amount != 0 {
		s.changes = append(s.changes, change{uint64(len(s.Commits)), tenant, monthOf(at), measure, amount})
	}
}

// run adds some random steps, each to a call or a payment of any age.
func (s *simulation) run(steps int) {
	for range steps {
		s.Now = s.Now.Add(time.Duration(s.random.IntN(1000)) * time.Millisecond)
		switch step := s.random.IntN(10); {
		case step < 2 || len(s.calls) == 0:
			s.startCall()
		case step < 5:
			s.advanceCall(pickOne(s.random, s.calls...))
		case step < 6 || len(s.tokens) == 0:
			s.issueToken()
		default:
			s.advanceToken(pickOne(s.random, s.tokens...))
		}
	}
}

func (s *simulation) newCall() *simulatedCall {
	name := fmt.Sprint(len(s.Commits))
	ref := events.CallRef{
		CallID: ident.NewAt("call_", s.Now), IntentKey: events.IntentKey{KeyID: "agent", IntentID: name},
		Tenant: pickOne(s.random, simulatedTenants...), RunID: pickOne(s.random, "r1", "r2"),
	}
	call := &simulatedCall{Call: events.Call{CallRef: ref, RegistryVersion: s.Version}}
	call.Team = pickOne(s.random, "", "care", "sales")
	call.Agent = pickOne(s.random, "helper", "writer")
	return call
}

func (s *simulation) startCall() {
	call := s.newCall()
	if s.random.IntN(2) == 0 {
		call.Tool = "search"
	} else {
		call.Model, call.Operation = "small", "chat"
	}
	s.calls = append(s.calls, call)
	s.Append(events.Authorization, &events.IntentCleared{Call: call.Call})
	for range s.random.IntN(4) {
		s.advanceCall(call)
	}
}

// advanceCall adds one of the events that can come next in a call's life.
func (s *simulation) advanceCall(call *simulatedCall) {
	began := ident.TimeOf(call.CallID)
	cost := s.random.Int64N(3 * int64(api.Dollar))
	roll := s.random.IntN(4)
	switch {
	case call.decision == "" && roll == 0:
		call.decision = api.Pending
		s.Append(events.Ledger, &events.BudgetDeferred{CallRef: call.CallRef})
		return
	case call.decision == api.Pending && roll == 0:
		call.decision = api.Deny
		s.Append(events.Ledger, &events.BudgetLapsed{CallRef: call.CallRef})
		return
	case call.decision != api.Allow:
		call.decision = api.Allow
		s.Append(events.Ledger, &events.BudgetReserved{CallRef: call.CallRef, HoldUSD: api.Dollar})
		s.note(call.Tenant, began, "calls", 1)
		return
	case !call.expired && !call.settled && roll < 2:
		call.expired = true
		s.Append(events.Ledger, &events.BudgetExpired{CallRef: call.CallRef, CostUSD: api.USD(cost)})
	case !call.settled && (!call.expired || roll < 2):
		call.settled = true
		settled := &events.BudgetSettled{CallRef: call.CallRef, Outcome: api.OutcomeSuccess, CostUSD: api.USD(cost)}
		if call.Model != "" {
			settled.Usage.OutputTokens = 1 + s.random.Int64N(100)
		}
		s.Append(events.Ledger, settled)
		s.note(call.Tenant, began, "tokens", settled.Usage.OutputTokens)
		if call.corrected {
			return
		}
	default:
		call.corrected = true
		s.Append(events.Ledger, &events.CostCorrected{Call: call.Call, CostUSD: api.USD(cost)})
	}
	measure := "tool USD"
	if call.Model != "" {
		measure = "model USD"
	}
	s.note(call.Tenant, began, measure, cost-call.cost)
	call.cost = cost
}
