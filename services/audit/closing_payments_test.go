package audit

import (
	"fmt"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/testbed"
)

// This file has the simulation's spend tokens, their uses and their settlement records.

type simulatedToken struct {
	*events.TokenIssued
	// balance is the ledger's own count of the token.
	balance payment.TokenBalance
	// uses and records hold those that have not been voided or withdrawn.
	uses    []simulatedUse
	records []*events.SettlementRecorded
	// accrued and purchases are what the token has counted for so far.
	accrued, purchases int64
}

type simulatedUse struct {
	events.Use
	at time.Time
}

// counts returns what the ledger takes as spent beyond the token's charges, and 1 if the token is a purchase.
func (t *simulatedToken) counts() (accrued, purchases int64) {
	isCharge := func(recorded *events.SettlementRecorded) bool { return recorded.Record.Type == api.Charge }
	if (len(t.uses) > 0 && !t.UsesLapse) || slices.ContainsFunc(t.records, isCharge) {
		purchases = 1
	}
	held, _ := t.balance.Counts()
	return t.balance.Refundable() - held - t.balance.Charged, purchases
}

func (s *simulation) issueToken() {
	call := s.newCall()
	call.Operation = "spend"
	s.Append(events.Authorization, &events.IntentCleared{Call: call.Call})
	s.Append(events.Ledger, &events.BudgetReserved{CallRef: call.CallRef})
	ref := events.TokenRef{Nonce: call.IntentID, TaskRef: events.TaskRef{Tenant: call.Tenant, TaskID: "task"}, RunID: call.RunID, CallID: call.CallID}
	token := &simulatedToken{TokenIssued: &events.TokenIssued{
		TokenRef: ref, MerchantID: "shop", Currency: "EUR", AmountCeilingMinor: 5000, MaxUses: 3,
		UsesLapse: s.random.IntN(4) == 0, CostCentre: pickOne(s.random, "", "lab"),
	}}
	s.tokens = append(s.tokens, token)
	s.Append(events.Issuer, token.TokenIssued)
	token.balance.Fold(token.TokenIssued)
	for range s.random.IntN(4) {
		s.advanceToken(token)
	}
}

// advanceToken adds an event about a token. Uses and records come in any order.
func (s *simulation) advanceToken(token *simulatedToken) {
	switch roll := s.random.IntN(10); {
	case roll < 3:
		use := events.Use{Rail: api.RailDirect, UseID: fmt.Sprint("u", len(s.Commits)), AmountMinor: 1 + s.random.Int64N(5000)}
		token.uses = append(token.uses, simulatedUse{use, s.Now})
		s.Append(events.Issuer, &events.TokenUsed{TokenRef: token.TokenRef, Use: use})
		s.noteToken(token, "use", s.Now)
	case roll < 4 && len(token.uses) > 0:
		at := s.random.IntN(len(token.uses))
		use := token.uses[at]
		token.uses = slices.Delete(token.uses, at, at+1)
		s.Append(events.Issuer, &events.UseEnded{TokenRef: token.TokenRef, UseID: use.UseID, VoidedMinor: use.AmountMinor})
		s.noteToken(token, "void", use.at)
	case roll < 6 && len(token.records) > 0:
		at := s.random.IntN(len(token.records))
		recorded := token.records[at]
		token.records = slices.Delete(token.records, at, at+1)
		s.withdraw(recorded)
		s.noteToken(token, "withdrawal", recorded.Record.ChargedAt)
	case roll < 9:
		recorded := s.newRecord()
		recorded.Tenant, recorded.TaskID, recorded.RunID, recorded.CallID = token.Tenant, token.TaskID, token.RunID, token.CallID
		recorded.CostCentre = token.CostCentre
		recorded.BookedMinor = pickOne(s.random, 0, recorded.Record.AmountMinor/3, recorded.Record.AmountMinor)
		recorded.Further = s.random.IntN(4) == 0
		recorded.Finding = pickOne(s.random, "", "", api.OverTolerance, api.MerchantMismatch)
		token.records = append(token.records, recorded)
		s.record(recorded)
		s.noteToken(token, "charge", recorded.Record.ChargedAt)
	default:
		recorded := s.newRecord()
		recorded.Tenant = pickOne(s.random, "", token.Tenant)
		s.unmatched = append(s.unmatched, recorded)
		s.record(recorded)
		if s.random.IntN(3) == 0 {
			s.withdraw(s.unmatched[0])
			s.unmatched = s.unmatched[1:]
		}
	}
}

// noteToken folds the last commit, and records how it has changed a token's accrual and whether it is a purchase.
func (s *simulation) noteToken(token *simulatedToken, cause string, at time.Time) {
	token.balance.Fold(testbed.Must(s.Commits[len(s.Commits)-1].Events())[0].Data)
	accrued, purchases := token.counts()
	s.note(token.Tenant, at, "purchase "+token.Currency, accrued-token.accrued)
	s.note(token.Tenant, at, "purchases", purchases-token.purchases)
	if accrued != token.accrued {
		s.accrued[cause]++
	}
	token.accrued, token.purchases = accrued, purchases
}

// newRecord returns a settlement record of any type, which may be dated weeks ago. Half are charges.
func (s *simulation) newRecord() *events.SettlementRecorded {
	other := pickOne(s.random, api.Refund, api.RefundReversal, api.Return, api.Chargeback, api.Fee, api.ExchangeDifference, api.Credit, api.OtherDebit)
	record := events.Record{Settlement: api.Settlement{
		SettlementID: fmt.Sprint("s", len(s.Commits)),
		Type:         pickOne(s.random, api.Charge, other),
		AmountMinor:  1 + s.random.Int64N(5000),
		Currency:     pickOne(s.random, "EUR", "JPY"),
		ChargedAt:    s.Now.AddDate(0, 0, -s.random.IntN(25)),
	}}
	recorded := &events.SettlementRecorded{Rail: api.RailDirect, Record: record}
	if record.Type == api.Charge && s.random.IntN(3) == 0 {
		recorded.Fee.AmountMinor = record.AmountMinor / 10
	}
	return recorded
}

func (s *simulation) record(recorded *events.SettlementRecorded) {
	s.Append(events.Reconciliation, recorded)
	s.noteRecord(recorded, 1)
}

func (s *simulation) withdraw(recorded *events.SettlementRecorded) {
	s.Append(events.Reconciliation, &events.SettlementWithdrawn{SettlementRecorded: *recorded, Cause: events.ReportedTwice})
	s.noteRecord(recorded, -1)
}

// noteRecord records what a settlement record changes, or with the sign -1 what its withdrawal does.
func (s *simulation) noteRecord(recorded *events.SettlementRecorded, sign int64) {
	record := recorded.Record
	amount := sign * record.AmountMinor
	kind := "purchase"
	if recorded.CallID == "" {
		kind = "suspense"
	}
	switch record.Type {
	case api.Credit, api.OtherDebit:
		return
	case api.Fee, api.ExchangeDifference:
		kind = string(record.Type)
	case api.Refund, api.Return, api.Chargeback:
		amount = -amount
	}
	fee := sign * recorded.Fee.AmountMinor
	s.note(recorded.Tenant, record.ChargedAt, kind+" "+record.Currency, amount-fee)
	s.note(recorded.Tenant, record.ChargedAt, "fee "+record.Currency, fee)
}
