package payment

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
)

// EntryHash returns the Entry of an events.Booking. The total is below zero for money that leaves the account, and the
// day is "" if it is not known.
//
// These hashes are in users' logs, so the result must never change: a file that was imported again would count twice.
func EntryHash(account, day string, total int64, currency string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "entry\x00%s\x00%s\x00%d\x00%s\x00", CleanAccount(account), day, total, currency))
	return base64.RawURLEncoding.EncodeToString(sum[:12])
}

// CleanAccount puts an account's number in capitals, without spaces.
func CleanAccount(account string) string {
	return strings.ToUpper(strings.Join(strings.Fields(account), ""))
}
