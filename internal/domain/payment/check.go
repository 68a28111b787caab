package payment

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// CheckAmount returns an *api.Problem unless an amount is above zero, and within bounds.
func CheckAmount(field string, minor int64) error {
	if minor < 1 || minor > api.MaxMinor {
		return api.CodeInvalid.Problemf("%s must be a whole number of minor units, from 1 to %d", field, int64(api.MaxMinor))
	}
	return nil
}

// CleanCurrency puts a currency in capitals, and returns an *api.Problem unless it looks like a code.
// One that Remit does not know passes, since a statement may be older or newer than Remit's table.
func CleanCurrency(code *string) error {
	if *code = strings.ToUpper(strings.TrimSpace(*code)); *code != money.USDC && (len(*code) != 3 || strings.Trim(*code, capitals) != "") {
		return api.CodeInvalid.Problemf("currency must be an ISO 4217 code such as EUR, or USDC")
	}
	return nil
}

const capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

// CleanSettlement brings a record into its one spelling, or returns an *api.Problem.
func CleanSettlement(record *api.Settlement) error {
	record.Type, record.Nonce = cmp.Or(api.SettlementType(strings.ToLower(string(record.Type))), api.Charge), CleanNonce(record.Nonce)
	if record.Type != api.Charge && record.Type != api.Refund {
		return api.CodeInvalid.Problemf("type must be charge or refund")
	}
	if year := record.ChargedAt.UTC().Year(); !record.ChargedAt.IsZero() && (year < 1970 || year > 2200) {
		return api.CodeInvalid.Problemf("charged_at must be in the years 1970 to 2200")
	}
	record.ChargedAt = record.ChargedAt.UTC()
	return cmp.Or(
		ident.Require("settlement_id", record.SettlementID), ident.Check("task_id", record.TaskID), ident.Check("nonce", record.Nonce),
		ident.Check("merchant_id", record.MerchantID), CheckAmount("amount_minor", record.AmountMinor), CleanCurrency(&record.Currency),
	)
}

// CheckRail returns an *api.Problem unless Remit has a rail of this name.
func CheckRail(rail api.Rail) error {
	rails := policy.RailNames()
	if slices.Contains(rails, rail) {
		return nil
	}
	names := make([]string, len(rails))
	for i, name := range rails {
		names[i] = string(name)
	}
	last := len(names) - 1
	return api.CodeInvalid.Problemf("rail must be %s or %s", strings.Join(names[:last], ", "), names[last])
}

// Arguments is a purchase as the JSON object whose hash an approver votes on.
func Arguments(taskID string, purchase api.Purchase) []byte {
	task, _ := json.Marshal(taskID) // it was decoded from JSON
	terms, _ := json.Marshal(purchase)
	return fmt.Appendf(nil, `{"task_id":%s,%s`, task, terms[1:])
}
