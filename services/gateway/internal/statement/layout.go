package statement

import (
	"maps"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/services/gateway/internal/table"
)

// field is what a column means. Its value is the name that a mapping uses.
type field string

const (
	fieldID               field = "settlement_id"
	fieldType             field = "type"
	fieldTask             field = "task_id"
	fieldNonce            field = "nonce"
	fieldUse              field = "use_id"
	fieldMerchant         field = "merchant_id"
	fieldAmount           field = "amount"
	fieldDebit            field = "debit"
	fieldCredit           field = "credit"
	fieldDirection        field = "direction"
	fieldCurrency         field = "currency"
	fieldDate             field = "charged_at"
	fieldTime             field = "time"
	fieldZone             field = "time_zone"
	fieldFee              field = "fee"
	fieldOriginal         field = "original_amount"
	fieldOriginalCurrency field = "original_currency"
	fieldRate             field = "exchange_rate"
	fieldStatus           field = "status"
	fieldAccount          field = "account"
	fieldPayee            field = "payee"
	fieldPayeeAccount     field = "payee_account"
	fieldText             field = "text"

	// inMinorUnits ends the name of a field that is an amount in minor units, such as amount_minor.
	inMinorUnits field = "_minor"
	// fieldOutcome is a column that may be a status, or something else, such as a State. Unknown values are ignored.
	fieldOutcome field = "outcome"
)

// What the values of a status, and of a direction, can mean. Those of a type mean an api.SettlementType, or skipped.
const (
	booked, skipped = "booked", "skipped"
	moneyOut        = "out"
	moneyIn         = "in"
)

// The signs that a layout's charges can have.
const negative, positive = "negative", "positive"

// layout says how to read a table.
type layout struct {
	name string
	// signature has the titles by which a known layout is recognized. A title may list alternatives, with bars between.
	signature []string
	// columns has the titles of each field. A field's value is that of its first filled cell, except that text joins all.
	columns map[field][]string
	// values has the meanings of a field's values, by their table.Key. They are tried before commonValues.
	values map[field]map[string]string
	// changing has the titles of further columns whose cells may differ in a later export; see editableTitles.
	changing []string
	// charges is the sign of money that goes out. If it is "", the type or the direction says which way money goes.
	charges string
	// currency, decimal and dates are what the layout always uses, or "".
	currency, decimal, dates string
	rail                     api.Rail
	// account, if set, stands for an account that is not a bank account, so that its bookings are not taken for the bank's.
	account string
	// needsNonce is true if how a row is read depends on its nonce, so that one without a digit must be found too.
	needsNonce bool
	// classify, if set, gives the meaning of a type that is not among the values.
	classify func(name string) string
	// survey, if set, sees each row in the first pass, before the file's formats are known.
	survey func(*tableReader, *row) error
	// adjust, if set, does what the columns cannot express. It may set the part's amount to zero, to skip the row.
	adjust func(*tableReader, *row, *booking, *part) error
}

// words returns the meanings of values, from pairs of a meaning and its values with commas between them.
func words(pairs ...string) map[string]string {
	meanings := map[string]string{}
	for ; len(pairs) > 0; pairs = pairs[2:] {
		for value := range strings.SplitSeq(pairs[1], ",") {
			meanings[valueKey(value)] = pairs[0]
		}
	}
	return meanings
}

// valueKey normalizes a value. One that has no letters or digits, such as a minus sign, stays as it is.
func valueKey(value string) string {
	if key := table.Key(value); key != "" {
		return key
	}
	return strings.TrimSpace(value)
}

// statusWords has the statuses that mean the same everywhere. A charge that is refunded or disputed has still been made.
// "Reversed" is missing on purpose: it may mean that money came back, or that it never left.
var statusWords = words(
	booked, "book,booked,paid,settled,succeeded,success,successful,complete,completed,captured,posted,cleared,processed,executed,"+
		"sent,done,ok,confirmed,available,refunded,partially refunded,disputed,gebucht,Umsatz gebucht,abgeschlossen",
	skipped, "pdng,info,futr,pending,processing,in progress,scheduled,draft,created,initiated,authorized,authorised,uncaptured,"+
		"unpaid,on hold,held,failed,failure,error,unsuccessful,declined,denied,rejected,rjct,refused,blocked,cancelled,canceled,"+
		"void,voided,expired,reverted,incomplete,abandoned,requires capture,requires action,requires payment method,"+
		"vorgemerkt,Umsatz vorgemerkt,ausstehend,abgelehnt,fehlgeschlagen",
)

var commonValues = map[field]map[string]string{
	fieldStatus:    statusWords,
	fieldOutcome:   statusWords,
	fieldDirection: words(moneyOut, "out,debit,dbit,d,dr,db,-,af,s,soll", moneyIn, "in,credit,crdt,c,cr,+,bij,h,haben"),
	fieldType: words(string(api.Charge), "charge", string(api.Refund), "refund", string(api.Return), "return",
		string(api.Chargeback), "chargeback", string(api.Fee), "fee", string(api.ExchangeDifference), "exchange_difference",
		string(api.Credit), "credit"),
}

// meaning returns what a field's value means, or "" if that is not known.
func (l *layout) meaning(of field, value string) string {
	key := valueKey(value)
	if meaning, found := l.values[of][key]; found {
		return meaning
	}
	if of == fieldType && l.classify != nil {
		return l.classify(value)
	}
	return commonValues[of][key]
}

// ownLayout is Remit's own layout, whose titles are the names of the fields. A mapping starts from it.
var ownLayout = &layout{
	name: "csv", rail: api.RailDirect,
	columns: map[field][]string{
		fieldID: {"settlement_id", "transaction_id", "txn_id"}, fieldType: {"type"}, fieldTask: {"task_id"}, fieldNonce: {"nonce"},
		fieldUse: {"use_id"}, fieldMerchant: {"merchant_id"}, fieldCurrency: {"currency"},
		fieldAmount: {"amount"}, fieldAmount + inMinorUnits: {"amount_minor"}, fieldDebit: {"debit"}, fieldCredit: {"credit"},
		fieldFee: {"fee"}, fieldFee + inMinorUnits: {"fee_minor"},
		fieldOriginal: {"original_amount"}, fieldOriginal + inMinorUnits: {"original_amount_minor"},
		fieldOriginalCurrency: {"original_currency"}, fieldRate: {"exchange_rate"},
		fieldDate:    {"charged_at", "booking date", "date", "transaction date"},
		fieldStatus:  {"status", "payment status", "transaction status", "charge status", "settlement status"},
		fieldOutcome: {"state", "result", "outcome"},
		fieldPayee:   {"payee", "payee_name"}, fieldPayeeAccount: {"payee_account"},
		fieldText: {"text", "description", "remittance", "reference", "memo"},
	},
}

// with returns a layout in which a user's mapping overrides this one.
func (l *layout) with(mapping *layout) *layout {
	merged := *l
	merged.columns = maps.Clone(l.columns)
	for _, rivals := range [][]field{
		{fieldAmount, fieldAmount + inMinorUnits, fieldDebit, fieldCredit},
		{fieldFee, fieldFee + inMinorUnits}, {fieldOriginal, fieldOriginal + inMinorUnits},
	} {
		if mapping.hasAny(rivals...) {
			for _, each := range rivals {
				delete(merged.columns, each)
			}
		}
	}
	maps.Copy(merged.columns, mapping.columns)
	merged.values = map[field]map[string]string{}
	for name := range commonValues {
		merged.values[name] = map[string]string{}
		maps.Copy(merged.values[name], l.values[name])
		maps.Copy(merged.values[name], mapping.values[name])
	}
	if mapping.charges != "" {
		merged.charges = mapping.charges
	}
	if mapping.currency != "" {
		merged.currency = mapping.currency
	}
	return &merged
}

func (l *layout) hasAny(fields ...field) bool {
	for _, each := range fields {
		if len(l.columns[each]) > 0 {
			return true
		}
	}
	return false
}
