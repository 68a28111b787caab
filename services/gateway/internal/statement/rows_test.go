package statement

import (
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
)

func TestARowSaysWhatItsMoneyIsFor(t *testing.T) {
	const header = "type,nonce,amount,currency,Status,fee,original_amount,original_currency,exchange_rate,Description\n"
	for row, want := range map[string]string{
		"charge,@A,102.50,EUR,Paid,2.50":           "charge 10250 EUR nonce=@A fee=250",
		"charge,@A,92.40,EUR,,,100,usd":            "charge 9240 EUR nonce=@A was=10000USD",
		"charge,@A,92.40,EUR,,,,USD,0.924":         "charge 9240 EUR nonce=@A was=10000USD",
		"charge,,1,EUR,Refunded,,,,,Order @a":      "charge 100 EUR nonce=@A",
		"Chargeback,@A,-85,EUR,settled,15":         "chargeback 8500 EUR nonce=@A fee=1500",
		"return,@A,1,EUR":                          "return 100 EUR nonce=@A",
		"fee,,-1,EUR":                              "fee -100 EUR",
		"Exchange difference,@A,0.20,EUR":          "exchange_difference 20 EUR nonce=@A",
		"charge,@A,,,FAILED\ncharge,,1,EUR,failed": `rows marked "failed" were skipped: 2`,
		"charge,@A,1,EUR,Pending":                  `rows marked "pending" were skipped: 1`,
	} {
		equal(t, row, moves(t, header+row, Options{}), want)
	}
	for row, want := range map[string]string{
		"charge,@A,1,EUR,Reversed": `line 2: the status "Reversed" does not say whether money has moved; say which with --map status.booked=`,
		"sale,@A,1,EUR":            `line 2: the type "sale" is not charge`,
		"charge,@A,0,EUR":          "line 2: the amount is missing, or zero",
		"charge,@A,1,EUR,,2":       "line 2: a charge's amount_minor includes its fee_minor",
	} {
		expect(t, row, moves(t, header+row, Options{}), want)
	}
	equal(t, "a mapped status", moves(t, header+"sale,@A,1,EUR,Reversed\ncharge,@B,1,EUR,7",
		mapped("status.booked=reversed", "status.skipped=7", "type.charge=Sale")), "charge 100 EUR nonce=@A\n"+`rows marked "7" were skipped: 1`)
	equal(t, "a state", moves(t, "nonce,amount,currency,State\n@A,1,USD,Ohio\n@B,1,USD,declined", Options{}),
		"charge 100 USD nonce=@A\n"+`rows marked "declined" were skipped: 1`)
	expect(t, "a rounded id", moves(t, "transaction_id,nonce,amount,currency\n1.23457E+17,@A,1,EUR", Options{}), "has been rounded")
}

func TestEqualRowsCountAsOftenAsTheyWereBooked(t *testing.T) {
	const plain, extra = "nonce,amount,currency\n@A,1,EUR\n", "nonce,amount,currency,Terminal\n@A,1,EUR,"
	const timed, chase = "nonce,amount,currency,charged_at\n@A,1,EUR,", "Transaction Date,Post Date,Description,Category,Type,Amount\n"
	const worded = "Auftragskonto;Buchungstag;Betrag;Waehrung;Verwendungszweck;Beguenstigter/Zahlungspflichtiger;" +
		"Kundenreferenz (End-to-End)\n" + ourIBAN + ";14.12.26;-1,00;EUR;"
	const running = "Date,Description,Amount,Running Bal.\n12/14/2026,Shop,-1.00,"
	for name, each := range map[string]struct {
		files []string
		want  int
	}{
		"twice in a file":         {[]string{plain + "@A,1.00,eur", plain}, 2},
		"another nonce":           {[]string{plain, strings.Replace(plain, "@A", "@B", 1)}, 2},
		"another id":              {[]string{"transaction_id," + plain[:22] + "1,@A,1,EUR", "transaction_id," + plain[:22] + "2,@A,1,EUR"}, 2},
		"another unknown cell":    {[]string{extra + "T1", extra + "T2"}, 2},
		"another typed reference": {[]string{"Reference," + plain[:22] + "x,@A,1,EUR\nx,@A,1,EUR"}, 2},
		"another time":            {[]string{timed + "2026-12-14 09:30:01", timed + "2026-12-14 09:30:02"}, 2},
		"another balance":         {[]string{running + "9.00", running + "8.00"}, 2},
		"more columns":            {[]string{plain, extra + "T1"}, 1},
		"a shared column differs": {[]string{extra + "T1", "Note," + extra[:31] + "x,@A,1,EUR,T2"}, 2},
		"a shared column agrees":  {[]string{extra + "T1", "Note," + extra[:31] + "x,@A,1,EUR,t1"}, 1},
		"a title twice":           {[]string{"Terminal," + extra[:31] + "T2,@A,1,EUR,T1"}, 1},
		"a nonce, reworded":       {[]string{worded + "Bill 1;Müller;@A", worded + "BILL 1 OF 3.12.;MUELLER;@A"}, 1},
		"a balance, reworded":     {[]string{running + "9.00", strings.Replace(running, "Shop", "SHOP INC", 1) + "9.00"}, 1},
		"only the wording":        {[]string{worded + "Bill 1;Müller;", worded + "Bill 2;Müller;"}, 2},
		"later with an id":        {[]string{plain, "settlement_id," + plain[:22] + "1,@A,1,EUR"}, 1},
		"another order and case":  {[]string{extra + "T 1", "TERMINAL;Currency;Amount;Nonce;\nt  1;eur;1,00;@a;"}, 1},
		"a number respelled":      {[]string{extra + `"1,234.50"`, extra + "1234.5"}, 1},
		"a date respelled":        {[]string{extra + "2026-12-14", extra + "14.12.2026", extra + "14 Dec 2026", extra + "46370"}, 1},
		"another zone":            {[]string{timed + "2026-12-14T23:30:00Z", timed + "2026-12-15 00:30:00 +01:00"}, 1},
		"less exact times":        {[]string{timed + "2026-12-14 09:30:01", timed + "2026-12-14 09:30", timed + "2026-12-14"}, 1},
		"another status":          {[]string{"status," + plain[:22] + "paid,@A,1,EUR", "status," + plain[:22] + "refunded,@A,1,EUR"}, 1},
		"a category edited":       {[]string{chase + "12/13/2026,12/14/2026,Shop,,Sale,-1", chase + "12/13/2026,12/14/2026,Shop,Gas,Sale,-1"}, 1},
		"another Unicode form":    {[]string{extra + "Mu\u0308ller", extra + "Müller"}, 1},
		"its encoding repaired":   {[]string{extra + "M\xfcller", extra + "Müller"}, 1},
		"overlapping in a ZIP":    {[]string{zipped("a.csv", plain, "b.csv", plain+"@A,1,EUR")}, 2},
	} {
		if got := countBookings(t, Options{}, each.files...); got != each.want {
			t.Errorf("%s: %d bookings; want %d", name, got, each.want)
		}
	}
	if first, second := mustRead(t, extra+"T1", Options{})[0], mustRead(t, extra+"T2", Options{})[0]; first.SettlementID == second.SettlementID {
		t.Errorf("two rows have the id %s", first.SettlementID)
	}
	// These values are in users' logs.
	got := mustRead(t, strings.Replace(extra, "@A", strings.Repeat("A", 26), 1)+"T1", Options{})[0].Booking
	equal(t, "the source and the id", got.Source+" "+got.ID, "csv/a_PliDNa_d0LpUKy abNfvZfXlncqEkmK")
}

func TestAMappingReadsAnyLayout(t *testing.T) {
	const konto = "Konto;DE89 3704 0044 0532 0130 00\n\nTag;Zweck;Art;Betrag\n14.12.2026;Best. @A;Lastschrift;-1.249,50\n15.12.2026;Miete;Gutschrift;5\n" +
		"15.12.2026;;Spesen;-1\n;Kontostand;;\n"
	basics := []string{"amount=Betrag", "currency=EUR", "date=Tag", "text=Zweck"}
	with := func(more ...string) Options { return mapped(append(more, basics...)...) }
	equal(t, "signed amounts", moves(t, konto, with("charges=negative", "type=Art", "type.fee=Spesen"), "day", "account"), `
charge 124950 EUR nonce=@A day=2026-12-14 account=`+theirIBAN+`
credit 500 EUR day=2026-12-15 account=`+theirIBAN+`
fee 100 EUR day=2026-12-15 account=`+theirIBAN+`
rows without an amount were skipped: 1`)
	expect(t, "a direction", moves(t, konto, with("direction=Art", "direction.out=Lastschrift", "direction.out=Spesen", "direction.in=Gutschrift")),
		"charge 124950 EUR nonce=@A\ncredit 500 EUR\ncharge 100 EUR")
	expect(t, "a card's signs", moves(t, konto, with("charges=positive")), "credit 124950 EUR nonce=@A\ncharge 500 EUR")

	const sides = "Date,Memo,Out,In\n01/02/2026,@A,-5.00,\n01/02/2026,,,7.00\n"
	options := mapped("debit=Out", "credit=In", "currency=GBP", "dates=dmy")
	options.BankAccount = ourIBAN
	expect(t, "debits and credits", moves(t, sides, options, "day", "account"), "charge 500 GBP nonce=@A day=2026-02-01 account="+ourIBAN+
		"\ncredit 700 GBP day=2026-02-01 account="+ourIBAN+"\nthe file names no account")
	expect(t, "mixed signs", moves(t, sides+"01/02/2026,,5.00,", options), `line 4: the debit "5.00" has another sign`)
	expect(t, "both sides", moves(t, sides+"01/02/2026,,-5.00,1", options), "line 4: the row has both a debit and a credit")
	options.Account = "gb 1"
	expect(t, "a named account", moves(t, sides, options, "account"), "charge 500 GBP nonce=@A account=GB1")
	options.Account, options.Rail = "", api.RailDirect
	equal(t, "another rail", moves(t, sides, options, "account"), "charge 500 GBP nonce=@A\ncredit 700 GBP")

	for want, options := range map[string]Options{
		`line 3: the layout is not known: the header has ["Tag" "Zweck" "Art" "Betrag"], and lacks`: {},
		`and lacks "Summe" (mapped to amount). Name the columns, as in --map amount=TITLE`:          mapped("amount=Summe", "date=Tag"),
		`line 4: the amount "-1.249,50" is below zero; if this file writes charges so, say --map`:   with(),
		`line 4: the direction "Lastschrift" is not known`:                                          with("direction=Art"),
		`the mapping "amout=x" names no field; the fields are amount amount_minor`:                  mapped("amout=x"),
		`the mapping "status.fine=x" must have one of these after the point: booked, skipped`:       mapped("status.fine=x"),
		`the mapping "charges=minus" must say negative or positive`:                                 mapped("charges=minus"),
		`the encoding "klingon" is not known`:                                                       mapped("encoding=klingon"),
	} {
		expect(t, want, moves(t, konto, options), want)
	}
}

func TestAnotherEncodingIsReadOnlyIfItIsNamed(t *testing.T) {
	const file = "Buchungstag;Wertstellung;Umsatzart;Buchungstext;Betrag;W\xe4hrung\n14.12.2026;;;M\xfcller;-1 \x80;EUR"
	expect(t, "unnamed", moves(t, file, Options{}), "line 1: the text is not in UTF-8; name its encoding, such as encoding=windows-1252 (--encoding)")
	equal(t, "named", moves(t, file, Options{Encoding: "cp1252"}, "text"), "charge 100 EUR text=Müller")
	expect(t, "only in a row", moves(t, strings.Replace(file, "\xe4", "ä", 1), Options{}), "line 2: the text is not in UTF-8")
	expect(t, "UTF-16 without a mark", moves(t, "n\x00o\x00,\x00a\x00\n\x00", Options{}), "(--encoding)")
	expect(t, "in a column that is not read", moves(t, "nonce,amount,currency,x\n@A,1,EUR,\xfc", Options{}),
		"charge 100 EUR nonce=@A\nline 2: the text is not in UTF-8")
	declared := `<?xml version="1.0" encoding="ISO-8859-1"?>` + camt("053", ntry("-1", tx("", remittance("M\xfcller"))))
	equal(t, "declared by XML", moves(t, declared, Options{}, "text"), "charge 100 EUR text=Müller")
}

func TestAStatementIsReadAsBanksWriteIt(t *testing.T) {
	const header, bought = "Tag;Text;Betrag;Name\n", "09.12.2026;Kauf;-12,00\n"
	const charge, total = "charge 1200 EUR day=2026-12-09", ": it looks like a total, and was skipped"
	options := mapped("date=Tag", "text=Text", "amount=Betrag", "payee=Name", "currency=EUR", "charges=negative")
	for rows, want := range map[string]string{
		"01.12.2026;Anfangssaldo;-500,00\n" + bought + "31.12.2026;Closing balance as of 31.12.;-512,00\nKontostand;;-512,00": charge +
			"\nrows that state a balance were skipped: 3",
		"09.12.2026;Closing balance;-12,00;Builder":    charge,
		"09.12.2026;New Balance;-12,00":                charge,
		bought + ";;-12,00":                            charge + "\nline 3" + total,
		"09.12.2026;x;12,00 S":                         charge,
		"09.12.2026;x;12,00 EUR Dr":                    charge,
		"09.12.2026;x;1.200,00H\n09.12.2026;x;5 CR":    "credit 120000 EUR day=2026-12-09\ncredit 500 EUR day=2026-12-09",
		"9. Dez. 2026;x;-12\n9. Dezember 2026;x;-12":   charge + "\n" + charge,
		"09.12.2026;Nebenkostenvorauszahlungen;-12":    charge,
		"09.12.2026;GRUNDSTUECKSVERKEHRSABGABE;-12":    charge,
		"09.12.2026;Nebenkostenvorauszahlungen @A;-12": "charge 1200 EUR nonce=@A day=2026-12-09",
	} {
		equal(t, rows, moves(t, header+rows, options, "day"), want)
	}
	expect(t, "a bare amount", moves(t, header+bought+";;-512,00", options), "line 3: the row has an amount, but no date or text")
	expect(t, "a sign and a side", moves(t, header+"09.12.2026;x;-12,00 H", options), "has both a minus sign and a side")
	equal(t, "a currency that ends like a side", moves(t, "nonce,amount,currency\n@A,12 KES,KES", Options{}), "charge 1200 KES nonce=@A")
	equal(t, "totals of both sides", moves(t, "Date,Debit,Credit,Currency\n2026-12-09,12,,EUR\n,12,0,", Options{}), "charge 1200 EUR\nline 3"+total)
	expect(t, "two currencies", moves(t, "Währung;Betrag;Währung\nEUR;1;EUR", mapped("amount=Betrag", "currency=Währung")), "as in --map currency=EUR")
	expect(t, "an unknown layout", moves(t, header+bought, Options{}), "and lacks amount_minor (or amount) and currency.")
}
