package statement

import "github.com/remit-gateway/remit/api"

// The meanings of German banks' names for types of booking.
var germanTypes = map[field]map[string]string{fieldType: words(
	string(api.Fee), "Abschluss,Entgelt,Entgeltabschluss,Entgelt/Auslagen,Gebühren,Gebuehren,Zinsen/Entgelte",
	string(api.Return), "Retoure,Rücküberweisung,Rueckueberweisung",
)}

// bankLayouts has the exports of banks' accounts. An account that cannot have an IBAN has a name of its own.
var bankLayouts = []*layout{
	{
		name: "sparkasse", rail: api.RailBank, charges: negative, decimal: comma, values: germanTypes,
		signature: []string{"Auftragskonto", "Buchungstag", "Verwendungszweck", "Betrag", "Waehrung"},
		columns: map[field][]string{
			fieldAccount: {"Auftragskonto"}, fieldDate: {"Buchungstag", "Valutadatum"}, fieldAmount: {"Betrag"}, fieldCurrency: {"Waehrung"},
			fieldNonce: {"Kundenreferenz (End-to-End)"}, fieldText: {"Verwendungszweck", "Buchungstext"}, fieldType: {"Buchungstext"},
			fieldPayee: {"Beguenstigter/Zahlungspflichtiger"}, fieldPayeeAccount: {"Kontonummer/IBAN", "Kontonummer"}, fieldStatus: {"Info"},
		},
	},
	{
		name: "volksbank", rail: api.RailBank, charges: negative, decimal: comma, values: germanTypes,
		signature: []string{"IBAN Auftragskonto", "Buchungstag", "Verwendungszweck", "Betrag", "Waehrung"},
		columns: map[field][]string{
			fieldAccount: {"IBAN Auftragskonto"}, fieldDate: {"Buchungstag"}, fieldAmount: {"Betrag"}, fieldCurrency: {"Waehrung"},
			fieldText: {"Verwendungszweck", "Buchungstext"}, fieldType: {"Buchungstext"},
			fieldPayee: {"Name Zahlungsbeteiligter"}, fieldPayeeAccount: {"IBAN Zahlungsbeteiligter"},
		},
	},
	{
		name: "commerzbank", rail: api.RailBank, charges: negative, decimal: comma, values: germanTypes,
		signature: []string{"Buchungstag", "Wertstellung", "Umsatzart", "Buchungstext", "Betrag", "Währung"},
		columns: map[field][]string{
			fieldAccount: {"IBAN Kontoinhaber", "IBAN Auftraggeberkonto"}, fieldDate: {"Buchungstag"}, fieldAmount: {"Betrag"},
			fieldCurrency: {"Währung"}, fieldText: {"Buchungstext"}, fieldType: {"Umsatzart"},
		},
	},
	{
		name: "dkb", rail: api.RailBank, charges: negative, decimal: comma, currency: "EUR",
		signature: []string{"Buchungsdatum", "Zahlungsempfänger*in", "Verwendungszweck", "Betrag (€)"},
		columns: map[field][]string{
			fieldDate: {"Buchungsdatum"}, fieldAmount: {"Betrag (€)"}, fieldStatus: {"Status"}, fieldNonce: {"Kundenreferenz"},
			fieldText: {"Verwendungszweck"}, fieldPayee: {"Zahlungsempfänger*in"}, fieldPayeeAccount: {"IBAN"},
		},
	},
	{
		name: "n26", rail: api.RailBank, charges: negative, decimal: point, currency: "EUR",
		signature: []string{"Booking Date|Date", "Partner Name|Payee", "Payment Reference", "Amount (EUR)"},
		columns: map[field][]string{
			fieldDate: {"Booking Date", "Date"}, fieldAmount: {"Amount (EUR)"}, fieldType: {"Type"}, fieldText: {"Payment Reference"},
			fieldPayee: {"Partner Name", "Payee"}, fieldPayeeAccount: {"Partner Iban", "Account number"},
			fieldOriginal:         {"Original Amount", "Amount (Foreign Currency)"},
			fieldOriginalCurrency: {"Original Currency", "Type Foreign Currency"},
		},
	},
	{
		name: "ing-nl", rail: api.RailBank, decimal: comma, currency: "EUR",
		signature: []string{"Datum|Date", "Naam / Omschrijving|Name / Description", "Af Bij|Debit/credit", "Bedrag (EUR)|Amount (EUR)"},
		columns: map[field][]string{
			fieldAccount: {"Rekening", "Account"}, fieldDate: {"Datum", "Date"}, fieldAmount: {"Bedrag (EUR)", "Amount (EUR)"},
			fieldDirection: {"Af Bij", "Debit/credit"}, fieldText: {"Mededelingen", "Notifications"},
			fieldPayee: {"Naam / Omschrijving", "Name / Description"}, fieldPayeeAccount: {"Tegenrekening", "Counterparty"},
		},
	},
	{
		name: "rabobank", rail: api.RailBank, charges: negative, decimal: comma,
		signature: []string{"IBAN/BBAN", "Munt", "Volgnr", "Datum", "Bedrag"},
		columns: map[field][]string{
			fieldAccount: {"IBAN/BBAN"}, fieldDate: {"Datum"}, fieldAmount: {"Bedrag"}, fieldCurrency: {"Munt"},
			fieldNonce: {"Transactiereferentie"}, fieldText: {"Omschrijving-1", "Omschrijving-2", "Omschrijving-3", "Betalingskenmerk"},
			fieldPayee: {"Naam tegenpartij"}, fieldPayeeAccount: {"Tegenrekening IBAN/BBAN"},
			fieldOriginal: {"Oorspr bedrag"}, fieldOriginalCurrency: {"Oorspr munt"},
		},
	},
	{
		name: "revolut", rail: api.RailBank, charges: negative, decimal: point, values: revolutTypes, adjust: addFee,
		signature: []string{"Type", "Started Date", "Completed Date", "Amount", "Currency", "State"},
		columns: map[field][]string{
			fieldDate: {"Completed Date"}, fieldAmount: {"Amount"}, fieldFee: {"Fee"}, fieldCurrency: {"Currency"}, fieldType: {"Type"},
			fieldStatus: {"State"}, fieldText: {"Description"},
		},
	},
	{
		name: "revolut-business", rail: api.RailBank, charges: negative, decimal: point, values: revolutTypes,
		signature: []string{"Date completed (UTC)", "ID", "Amount", "Payment currency"},
		columns: map[field][]string{
			fieldID: {"ID"}, fieldDate: {"Date completed (UTC)"}, fieldAmount: {"Amount"}, fieldFee: {"Fee"}, fieldType: {"Type"},
			fieldCurrency: {"Payment currency"}, fieldStatus: {"State"}, fieldText: {"Reference", "Description"},
			fieldPayeeAccount: {"Beneficiary IBAN"}, fieldOriginal: {"Orig amount"}, fieldOriginalCurrency: {"Orig currency"},
		},
		adjust: func(t *tableReader, r *row, b *booking, p *part) error {
			p.FeeMinor = abs(p.FeeMinor) // Unlike a personal account, a business account writes it below zero.
			return addFee(t, r, b, p)
		},
	},
	{
		name: "monzo", rail: api.RailBank, charges: negative, decimal: point, dates: "dmy",
		signature: []string{"Transaction ID", "Date", "Amount", "Local amount", "Local currency", "Notes and #tags"},
		columns: map[field][]string{
			fieldID: {"Transaction ID"}, fieldDate: {"Date"}, fieldAmount: {"Amount"}, fieldCurrency: {"Currency"}, fieldType: {"Type"},
			fieldPayee: {"Name"}, fieldText: {"Description", "Notes and #tags"},
			fieldOriginal: {"Local amount"}, fieldOriginalCurrency: {"Local currency"},
		},
		values: map[field]map[string]string{fieldType: words(skipped, "Pot transfer")},
	},
	{
		name: "lloyds", rail: api.RailBank, decimal: point, dates: "dmy", currency: "GBP",
		signature: []string{"Transaction Date", "Sort Code", "Transaction Description", "Debit Amount", "Credit Amount"},
		columns: map[field][]string{
			fieldAccount: {"Account Number"}, fieldDate: {"Transaction Date"}, fieldDebit: {"Debit Amount"}, fieldCredit: {"Credit Amount"},
			fieldType: {"Transaction Type"}, fieldText: {"Transaction Description"},
		},
		values: map[field]map[string]string{fieldType: words(string(api.Fee), "CHG")},
	},
	{
		name: "chase", rail: api.RailBank, account: "chase", charges: negative, decimal: point, dates: "mdy", currency: "USD",
		signature: []string{"Details", "Posting Date", "Description", "Amount", "Type"},
		columns:   map[field][]string{fieldDate: {"Posting Date"}, fieldAmount: {"Amount"}, fieldType: {"Type"}, fieldText: {"Description"}},
		values:    map[field]map[string]string{fieldType: words(string(api.Fee), "FEE_TRANSACTION")},
		changing:  []string{"Balance"}, // It is empty until the day has ended.
	},
	{
		name: "chase-card", rail: api.RailDirect, account: "chase-card", charges: negative, decimal: point, dates: "mdy", currency: "USD",
		signature: []string{"Transaction Date", "Post Date", "Description", "Type", "Amount"},
		columns:   map[field][]string{fieldDate: {"Post Date"}, fieldAmount: {"Amount"}, fieldType: {"Type"}, fieldText: {"Description"}},
		values:    map[field]map[string]string{fieldType: words(string(api.Refund), "Return")},
		changing:  []string{"Memo"},
	},
	{
		name: "bank-of-america", rail: api.RailBank, account: "bank-of-america", charges: negative, decimal: point, dates: "mdy", currency: "USD",
		signature: []string{"Date", "Description", "Amount", "Running Bal."},
		columns:   map[field][]string{fieldDate: {"Date"}, fieldAmount: {"Amount"}, fieldText: {"Description"}},
	},
	{
		name: "mercury", rail: api.RailBank, account: "mercury", charges: negative, decimal: point, dates: "mdy", currency: "USD",
		signature: []string{"Date (UTC)", "Description", "Amount", "Status", "Source Account"},
		columns: map[field][]string{
			fieldAccount: {"Source Account"}, fieldDate: {"Date (UTC)"}, fieldAmount: {"Amount"}, fieldStatus: {"Status"},
			fieldPayee: {"Description"}, fieldText: {"Reference", "Bank Description"},
		},
	},
}

var revolutTypes = map[field]map[string]string{
	fieldType: words(string(api.Refund), "CARD_REFUND", string(api.Chargeback), "CARD_CHARGEBACK", skipped, "EXCHANGE"),
}
