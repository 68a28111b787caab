package sepa

import (
	"regexp"
	"slices"
)

// meanings explains the codes of ISO 20022's list of status reasons that banks commonly give for credit transfers.
var meanings = map[string]string{
	"AC01": "wrong account number",
	"AC02": "wrong debtor account",
	"AC03": "wrong payee account",
	"AC04": "account closed",
	"AC06": "account blocked",
	"AG01": "not allowed on this account",
	"AG02": "wrong operation code",
	"AM02": "amount above the limit",
	"AM03": "currency not allowed",
	"AM04": "insufficient funds",
	"AM05": "duplicate",
	"AM10": "wrong control sum",
	"BE01": "name does not match the account",
	"BE04": "payee's address missing",
	"CNOR": "payee's bank not reachable",
	"DS02": "cancelled by an authorized user",
	"DT01": "invalid date",
	"DU01": "duplicate file",
	"DU02": "duplicate payment block",
	"DU03": "duplicate transaction",
	"DU04": "duplicate end-to-end id",
	"DU05": "duplicate instruction id",
	"DUPL": "duplicate payment",
	"ED05": "settlement failed",
	"FF01": "invalid file format",
	"MD07": "payee deceased",
	"MS02": "refused by the payee",
	"MS03": "no reason given",
	"NARR": "see the bank's text",
	"RC01": "wrong BIC",
	"RF01": "reference not unique",
	"RR01": "debtor's account missing",
	"RR02": "debtor's name or address missing",
	"RR03": "payee's name or address missing",
	"RR04": "regulatory reason",
	"TM01": "after the cut-off time",
}

// Meaning explains a reason code in a few words. It returns "" for a code that it does not know.
func Meaning(code string) string { return meanings[code] }

var (
	duplicateCodes = []string{"AM05", "DU01", "DU02", "DU03", "DU04", "DU05", "DUPL", "RF01"}
	// duplicateWords matches how banks speak of a second submission, in the larger languages of SEPA.
	duplicateWords = regexp.MustCompile(`(?i)dupli|doppel|dubbel|dubblett|dublett|doublon|en double|not unique|` +
		`already (been )?(received|processed|submitted|sent|used|exists)|bereits (eingereicht|verarbeitet|vorhanden)|d[ée]j[àa] (re[çc]u|trait)`)
)

// IsDuplicate reports whether a rejection says that the bank has had the same order before, which it may then have paid.
// It reads the bank's text too, since some banks give only a general code or one of their own. A false match is the safe
// mistake: it keeps an amount spent.
func IsDuplicate(code, text string) bool {
	return slices.Contains(duplicateCodes, code) || duplicateWords.MatchString(code+" "+text)
}
