package payment

import (
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// CheckAmount returns an *api.Problem about a field unless its amount is from 1 to api.MaxMinor.
func CheckAmount(field string, minor int64) error {
	if minor < 1 || minor > api.MaxMinor {
		return api.CodeInvalid.Problemf("%s must be a whole number of minor units, from 1 to %d", field, int64(api.MaxMinor))
	}
	return nil
}

// CleanCurrency trims a currency's code and puts it in capitals. It returns an *api.Problem unless the result is three
// letters, or USDC. A code that Remit does not know passes, since a statement may be older or newer than Remit's table.
func CleanCurrency(code *string) error {
	*code = strings.ToUpper(strings.TrimSpace(*code))
	isThreeLetters := len(*code) == 3 && strings.Trim(*code, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == ""
	if !isThreeLetters && *code != money.USDC {
		return api.CodeInvalid.Problemf("currency must be an ISO 4217 code such as EUR, or USDC")
	}
	return nil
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
