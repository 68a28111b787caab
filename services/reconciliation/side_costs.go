package reconciliation

import (
	"cmp"
	"fmt"
	"math/big"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/payment"
)

// proportion returns minor * part / whole, rounded.
func proportion(minor, part, whole int64) int64 { return money.Scale(minor, big.NewRat(part, whole)) }

// value sets what a record and its fee count in its task, and reports whether that is known. It is if the record is in
// the task's currency, or gives its amount in that currency. A fee or a refund can also take the rate of its token's
// payment. Remit looks up no rates. The token may be nil.
func (s *state) value(recorded *events.SettlementRecorded, t *token) (converts bool) {
	record := &recorded.Record.Settlement
	principal := payment.Principal(record)
	recorded.Fee.AmountMinor = record.FeeMinor
	switch task := s.taskOf(recorded); {
	case task == nil || record.Type == api.Credit:
		return false
	case record.Currency == task.Currency:
		recorded.BookedMinor = principal
	case record.OriginalCurrency == task.Currency:
		recorded.BookedMinor = proportion(principal, record.OriginalAmountMinor, abs(principal))
	default:
		paid, worth := t.rateOfPayment(record.Currency)
		if record.Type == api.Charge || paid == 0 {
			return false
		}
		recorded.BookedMinor = proportion(principal, worth, paid)
	}
	recorded.Fee.BookedMinor = proportion(record.FeeMinor, abs(recorded.BookedMinor), abs(principal))
	return true
}

// rateOfPayment returns the token's first charge in another currency, in that currency and in the token's. Both are 0 if
// there is none, or if the token is nil.
func (t *token) rateOfPayment(currency string) (paidMinor, worthMinor int64) {
	if t == nil || currency == t.Currency {
		return 0, 0
	}
	for _, booked := range t.booked {
		if record := &booked.Record.Settlement; record.Type == api.Charge && record.Currency == currency && record.OriginalCurrency == t.Currency &&
			record.OriginalAmountMinor > 0 {
			return payment.Principal(record), record.OriginalAmountMinor
		}
	}
	return 0, 0
}

// separateChangeOfRate books as an exchange difference what a refund has lost or gained because the rate has changed since
// its payment. That counts nothing in the task, which has the same amount back in its own currency.
func separateChangeOfRate(recorded *events.SettlementRecorded, t *token) {
	record := &recorded.Record.Settlement
	if paid, worth := t.rateOfPayment(record.Currency); paid > 0 && record.OriginalCurrency != "" && recorded.Exchange.BookedMinor == 0 {
		recorded.Exchange.AmountMinor = proportion(recorded.BookedMinor, paid, worth) - payment.Principal(record)
	}
}

// tolerance returns how much in fees and exchange differences a token's payments may cost.
func (s *state) tolerance(t *token) int64 {
	return s.Policy.Tolerance(t.Currency, int(max(t.Uses, 1)), cmp.Or(t.Used, t.Ceiling))
}

// separateExchange books as an exchange difference what an exchanged payment, or its refund, has above the amount that
// was expected. It leaves alone a record that was not exchanged, or whose excess is more than the tolerance.
func (s *state) separateExchange(recorded *events.SettlementRecorded, t *token, expectedMinor int64) {
	record := &recorded.Record.Settlement
	excess := recorded.BookedMinor - expectedMinor
	if record.OriginalCurrency == "" || expectedMinor <= 0 || excess <= 0 || excess > s.tolerance(t) {
		return
	}
	if payment.IsIncoming(record) {
		excess = -excess
	}
	recorded.Exchange = events.SideCost{
		AmountMinor: proportion(excess, payment.Principal(record), recorded.BookedMinor),
		BookedMinor: excess,
	}
	recorded.BookedMinor = expectedMinor
}

// checkTolerance finds fault with a record that adds to a payment's fees and exchange differences, if they then come to
// more than the tolerance. The token is nil if the record names at most a task.
func (s *state) checkTolerance(recorded *events.SettlementRecorded, t *token) {
	var added payment.TokenBalance
	added.Fold(recorded)
	total := added.Fees + added.Exchange
	if total <= 0 {
		return
	}
	currency := s.taskOf(recorded).Currency // only a record with a task adds anything
	tolerated := s.Policy.Tolerance(currency, 1, 0)
	if t != nil {
		total = money.Add(total, money.Add(t.Fees, t.Exchange))
		tolerated = s.tolerance(t)
	}
	if total > tolerated {
		recorded.Finding = api.OverTolerance
		recorded.Message = fmt.Sprintf("Fees and exchange differences came to %s, and the policy tolerates %s.",
			money.Format(total, currency), money.Format(tolerated, currency))
	}
}
