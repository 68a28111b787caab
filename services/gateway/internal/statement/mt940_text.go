package statement

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/payment"
)

// SWIFT leaves the field :86: to each bank. Two conventions cover most: German banks' numbered subfields, as in
// 116?20EREF+id?32Name, and code words between slashes, as in /EREF/id/NAME/Name.
var (
	numberedStart = regexp.MustCompile(`^(\d{3})([?<>~^])\d\d`)
	sepaKeyword   = regexp.MustCompile(`(EREF|KREF|MREF|CRED|DEBT|SVWZ|ABWA|ABWE|COAM|OAMT|PURP|IBAN|BIC)\+`)
	codeWord      = regexp.MustCompile(`/(EREF|PREF|MARF|CSID|CNTP|BENM|ORDP|NAME|ADDR|IBAN|BIC|REMI|ISDT|TRTP|RTRN|PURP|ULT[CDB]|OCMT|CHGS|EXCH)/`)
	// statedAmount captures an original amount or charges, with their currency.
	statedAmount = regexp.MustCompile(`/(OCMT|CHGS)/([A-Z]{3}) ?(\d+,\d*)`)

	// The German business transaction codes for a period's closing entry and for charges, and for returned direct debits and transfers.
	germanFeeCodes    = []string{"805", "806", "807", "808", "809"}
	germanReturnCodes = []string{"108", "109", "159", "181", "184"}
)

// describe fills in an entry from the lines of its field :86:.
func (e *entry) describe(lines []string) {
	d := &e.details[0]
	joined := strings.TrimSpace(strings.Join(lines, ""))
	var other party
	switch start := numberedStart.FindStringSubmatch(joined); {
	case start != nil:
		other = d.readNumbered(strings.Split(joined, start[2])[1:])
		d.isReturn = d.isReturn || slices.Contains(germanReturnCodes, start[1])
		if slices.Contains(germanFeeCodes, start[1]) {
			e.subFamily = "CHRG"
		}
	case codeWord.MatchString(joined):
		other = d.readCodeWords(joined)
	default:
		d.remittance = lines
	}
	if account := payment.CleanAccount(other.iban); iban.MatchString(account) {
		other.iban = account
	} else {
		other.iban = ""
	}
	d.creditor, d.debtor = other, other
	for _, stated := range statedAmount.FindAllStringSubmatch(e.info+" "+joined, -1) {
		if stated[1] == "OCMT" {
			d.instructed = swiftAmount(stated[3], stated[2])
		} else {
			d.chargesTotal = swiftAmount(stated[3], stated[2])
		}
	}
}

// readNumbered reads subfields that each start with two digits, and returns the other party.
func (d *detail) readNumbered(subfields []string) (other party) {
	var purpose, name strings.Builder
	var lines []string
	for _, subfield := range subfields {
		if len(subfield) < 2 {
			continue
		}
		switch code, text := subfield[:2], subfield[2:]; {
		case code == "00":
			d.info = text
		case code[0] == '2' || code[0] == '6':
			purpose.WriteString(text)
			lines = append(lines, text)
		case code == "31" || code == "38":
			other.iban = text
		case code == "32" || code == "33":
			name.WriteString(text)
		}
	}
	other.name = name.String()
	d.remittance = lines
	if before, values := splitAtKeywords(sepaKeyword, purpose.String()); len(values) > 0 {
		d.endToEndID = sepaReference(values["EREF"])
		d.paymentInfo = cmp.Or(values["KREF"], d.paymentInfo)
		d.remittance = []string{before, cmp.Or(values["SVWZ"], purpose.String()[len(before):])}
	}
	return other
}

// sepaReference returns the end-to-end id at the start of a text, which the bank may have continued without a keyword.
func sepaReference(text string) string {
	if words := strings.Fields(text); len(words) > 0 && payment.IsNonce(words[0]) {
		return words[0]
	}
	if len(text) > maxReferenceBytes {
		return ""
	}
	return shorten(text, maxReferenceBytes)
}

// maxReferenceBytes is the length of an end-to-end id in ISO 20022.
const maxReferenceBytes = 35

// readCodeWords reads values that each follow a word between slashes, and returns the other party.
func (d *detail) readCodeWords(text string) (other party) {
	before, values := splitAtKeywords(codeWord, text)
	d.endToEndID = sepaReference(values["EREF"])
	d.paymentInfo = cmp.Or(values["PREF"], d.paymentInfo)
	d.remittance = []string{before, strings.TrimPrefix(values["REMI"], "USTD//")}
	d.info = values["TRTP"]
	_, returned := values["RTRN"]
	d.isReturn = d.isReturn || returned
	counterparty := strings.Split(values["CNTP"]+"//", "/") // account/BIC/name/town
	return party{iban: cmp.Or(values["IBAN"], counterparty[0]), name: cmp.Or(values["NAME"], counterparty[2])}
}

// splitAtKeywords returns the text before the first keyword, and the first value of each keyword.
func splitAtKeywords(keyword *regexp.Regexp, text string) (before string, values map[string]string) {
	pieces := keyword.Split(text, -1)
	values = map[string]string{}
	for i, match := range keyword.FindAllStringSubmatch(text, -1) {
		values[match[1]] = cmp.Or(values[match[1]], strings.TrimSpace(strings.TrimRight(pieces[i+1], "/ ")))
	}
	return pieces[0], values
}
