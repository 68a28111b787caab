package statement

import (
	"regexp"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/payment"
)

var (
	iban = regexp.MustCompile(`^[A-Z]{2}\d\d[A-Z\d]{11,30}$`)
	// nationalAccount matches an account's number, which may follow the code of its bank.
	nationalAccount = regexp.MustCompile(`^(?:(\d+)/)?0*(\d{6,})$`)
	// accountAtBank captures a bank's code or its BIC's country, and then an account's number of any length.
	accountAtBank = regexp.MustCompile(`^(?:(\d+)|[A-Z]{4}([A-Z]{2})[A-Z\d]{2}(?:[A-Z\d]{3})?)/0*(\d+)$`)
)

// asIBAN returns the IBAN of an account that a file names in another way, if it can tell. The account's bookings are then
// recognized in camt files, which use the IBAN. The currency, if it is known, may follow the account.
func (r *reader) asIBAN(account, currency string) string {
	account = strings.TrimRight(strings.TrimSuffix(payment.CleanAccount(account), currency), "/")
	for piece := range strings.SplitSeq(account, "/") { // A BIC may come first.
		if iban.MatchString(piece) {
			return piece
		}
	}
	parts := nationalAccount.FindStringSubmatch(strings.ReplaceAll(account, ".", ""))
	for _, known := range []string{payment.CleanAccount(r.Account), r.BankAccount} {
		if (parts != nil && strings.Contains(known, parts[1]) && strings.Contains(known, parts[2])) || endsIn(known, account) {
			return known
		}
	}
	return account
}

// endsIn reports whether an IBAN ends in the number of an account, and fits the bank that the account names. The IBAN
// pads a number with zeros, to at least eight digits.
func endsIn(known, account string) bool {
	parts := accountAtBank.FindStringSubmatch(account)
	return parts != nil && strings.Contains(known, parts[1]) && strings.HasPrefix(known, parts[2]) &&
		strings.HasSuffix(known, strings.Repeat("0", max(8-len(parts[3]), 0))+parts[3])
}
