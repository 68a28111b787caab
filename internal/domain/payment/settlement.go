package payment

import (
	"cmp"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/money"
)

// minYear and maxYear limit the time of a settlement record.
const minYear, maxYear = 1970, 2200

var (
	sendableTypes = []api.SettlementType{api.Charge, api.Refund, api.Return, api.Chargeback, api.Fee, api.ExchangeDifference, api.Credit}
	decimalRate   = regexp.MustCompile(`^\d{1,15}(\.\d{1,20})?$`)
)

// CleanSettlement normalizes a record in place, so that equal records compare as equal. It returns an *api.Problem if
// the record is invalid. A record without a type is a charge, and an exchange rate becomes an original amount.
func CleanSettlement(record *api.Settlement) error {
	record.Type = cmp.Or(api.SettlementType(strings.ToLower(string(record.Type))), api.Charge)
	record.Nonce = CleanNonce(record.Nonce)
	record.ChargedAt = record.ChargedAt.UTC()
	if !slices.Contains(sendableTypes, record.Type) {
		return api.CodeInvalid.Problemf("type must be charge, refund, return, chargeback, fee, exchange_difference or credit")
	}
	if year := record.ChargedAt.Year(); !record.ChargedAt.IsZero() && (year < minYear || year > maxYear) {
		return api.CodeInvalid.Problemf("charged_at must be in the years %d to %d", minYear, maxYear)
	}
	amount := record.AmountMinor
	if IsSideCost(record.Type) {
		amount = max(amount, -amount)
	}
	err := cmp.Or(
		ident.Require("settlement_id", record.SettlementID),
		ident.Check("task_id", record.TaskID),
		ident.Check("nonce", record.Nonce),
		ident.Check("use_id", record.UseID),
		ident.Check("merchant_id", record.MerchantID),
		CheckAmount("amount_minor", amount),
		CleanCurrency(&record.Currency),
		checkFee(record),
	)
	if err != nil {
		return err
	}
	return cleanExchange(record)
}

func checkFee(record *api.Settlement) error {
	switch {
	case record.FeeMinor == 0:
		return nil
	case IsSideCost(record.Type):
		return api.CodeInvalid.Problemf("a record of the type %s has no fee_minor; give it as amount_minor", record.Type)
	case record.Type == api.Charge && record.FeeMinor >= record.AmountMinor:
		return api.CodeInvalid.Problemf("a charge's amount_minor includes its fee_minor, and must be above it")
	default:
		return CheckAmount("fee_minor", record.FeeMinor)
	}
}

// cleanExchange leaves a record with an original amount in another currency, or with none.
func cleanExchange(record *api.Settlement) error {
	if record.OriginalCurrency == "" && record.OriginalAmountMinor == 0 && record.ExchangeRate == "" {
		return nil
	}
	if CleanCurrency(&record.OriginalCurrency) != nil {
		return api.CodeInvalid.Problemf("original_amount_minor and exchange_rate need an original_currency, such as USD")
	}
	rate := record.ExchangeRate
	record.ExchangeRate = ""
	switch {
	case record.OriginalCurrency == record.Currency:
		record.OriginalCurrency, record.OriginalAmountMinor = "", 0
		return nil
	case record.OriginalAmountMinor != 0 || rate == "":
		return CheckAmount("original_amount_minor", record.OriginalAmountMinor)
	}

	places, known := money.Digits(record.Currency)
	originalPlaces, originalKnown := money.Digits(record.OriginalCurrency)
	if !decimalRate.MatchString(rate) || strings.Trim(rate, "0.") == "" || !known || !originalKnown {
		return api.CodeInvalid.Problemf("exchange_rate must be a number above 0, such as 0.924, between two ISO 4217 currencies")
	}
	price, _ := new(big.Rat).SetString(rate)
	price.Mul(price, big.NewRat(money.Unit(places), money.Unit(originalPlaces)))
	payment := Principal(record)
	record.OriginalAmountMinor = money.Scale(max(payment, -payment), price.Inv(price))
	return CheckAmount("the amount at this exchange_rate", record.OriginalAmountMinor)
}

// IsSideCost reports whether a type of record is a cost that comes with paying, and not a payment or its refund. Only
// such a record's amount can be below zero.
func IsSideCost(kind api.SettlementType) bool {
	return kind == api.Fee || kind == api.ExchangeDifference
}

// IsRepayment reports whether a type of record is a payment that has come back.
func IsRepayment(kind api.SettlementType) bool {
	return kind == api.Refund || kind == api.Return || kind == api.Chargeback
}

// IsIncoming reports whether a record's money has reached the account.
func IsIncoming(record *api.Settlement) bool {
	return IsRepayment(record.Type) || record.Type == api.Credit || record.AmountMinor < 0
}

// Principal returns the amount that a record would have had without its fee.
func Principal(record *api.Settlement) int64 {
	if IsIncoming(record) {
		return record.AmountMinor + record.FeeMinor
	}
	return record.AmountMinor - record.FeeMinor
}
