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

// Mark returns one of the Marks of an events.Booking: a hash of a name, such as a column's title, a colon, and a hash of
// its value in an entry. The second hash is too short to identify the value, and differs between groups of entries.
//
// Marks are in users' logs, so the result must never change.
func Mark(entryHash, name, value string) string {
	nameSum, valueSum := sha256.Sum256([]byte(name)), sha256.Sum256([]byte(entryHash+"\x00"+value))
	return base64.RawURLEncoding.EncodeToString(nameSum[:3]) + ":" + base64.RawURLEncoding.EncodeToString(valueSum[:2])
}
