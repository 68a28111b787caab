package statement

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/payment"
)

// camt returns a report of a kind, such as 053, with some content.
func camt(kind string, content ...string) string {
	message, report := map[string]string{"052": "BkToCstmrAcctRpt", "053": "BkToCstmrStmt", "054": "BkToCstmrDbtCdtNtfctn"}[kind],
		map[string]string{"052": "Rpt", "053": "Stmt", "054": "Ntfctn"}[kind]
	return `<Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.` + kind + `.001.08">` +
		nested(message+"/"+report, nested("Acct/Id/IBAN", ourIBAN)+strings.Join(content, "")) + "</Document>"
}

// nested returns elements within each other, such as A/B, around some content.
func nested(path, content string) string {
	name, rest, deeper := strings.Cut(path, "/")
	if deeper {
		content = nested(rest, content)
	}
	return "<" + name + ">" + content + "</" + name + ">"
}

// amt returns an Amt element. Its currency is EUR unless the value ends in another.
func amt(value string) string {
	value, currency, _ := strings.Cut(value+" EUR", " ")
	return fmt.Sprintf(`<Amt Ccy="%.3s">%s</Amt>`, currency, value)
}

// signedAmt returns an amount with its direction, which is a debit if the value starts with a minus sign.
func signedAmt(value string) string {
	value, isDebit := strings.CutPrefix(value, "-")
	return amt(value) + nested("CdtDbtInd", map[bool]string{true: debit, false: credit}[isDebit])
}

func ntry(value string, content ...string) string {
	return nested("Ntry", signedAmt(value)+nested("BookgDt/Dt", "2026-12-14")+strings.Join(content, ""))
}

func tx(endToEndID string, content ...string) string {
	return nested("NtryDtls/TxDtls", nested("Refs/EndToEndId", endToEndID)+strings.Join(content, ""))
}

func ref(reference string) string    { return nested("AcctSvcrRef", reference) }
func coded(code string) string       { return nested("BkTxCd/Domn/Fmly/SubFmlyCd", code) }
func instructed(value string) string { return nested("AmtDtls/InstdAmt", amt(value)) }
func remittance(text string) string  { return nested("RmtInf/Ustrd", text) }
func charged(value, included string) string {
	return nested("Chrgs/Rcrd", amt(value)+nested("ChrgInclInd", included))
}

func balances(opening, closing string) string {
	return nested("Bal", nested("Tp/CdOrPrtry/Cd", "OPBD")+signedAmt(opening)) + nested("Bal", nested("Tp/CdOrPrtry/Cd", "CLBD")+signedAmt(closing))
}

func TestACamtEntrySaysWhatItsMoneyIsFor(t *testing.T) {
	reversal, transacted := nested("RvslInd", "true"), nested("AmtDtls/TxAmt", amt("100"))
	for name, each := range map[string][2]string{
		"a bank's charge":          {ntry("-4.50", coded("CHRG")), "fee 450 EUR"},
		"in the bank's own code":   {ntry("-4.50", nested("BkTxCd/Prtry/Cd", "NCHG+808")), "fee 450 EUR"},
		"a charge given back":      {ntry("4.50", coded("FEES"), reversal), "fee -450 EUR"},
		"a payment's own fee":      {ntry("-2", tx("@A", coded("COMM"))), "fee 200 EUR nonce=@A"},
		"an included fee":          {ntry("-102.50", tx("@A", charged("2.50", "true"))), "charge 10250 EUR nonce=@A fee=250"},
		"stated by the entry":      {ntry("-102.50", charged("2.50", "true"), tx("@A")), "charge 10250 EUR nonce=@A fee=250"},
		"stated by both":           {ntry("-102.50", charged("2.50", "1"), tx("@A", charged("2.50", "1"))), "charge 10250 EUR nonce=@A fee=250"},
		"a fee booked apart":       {ntry("-100", tx("@A", charged("2.50", "false"))), "charge 10000 EUR nonce=@A"},
		"shown to be apart":        {ntry("-100", tx("@A", transacted, nested("Chrgs", amt("2.50")))), "charge 10000 EUR nonce=@A"},
		"shown to be included":     {ntry("-102.50", tx("@A", transacted, nested("Chrgs", amt("2.50")))), "charge 10250 EUR nonce=@A fee=250"},
		"only an instructed":       {ntry("-103", tx("@A", instructed("100"))), "charge 10300 EUR nonce=@A fee=300"},
		"a fee that the payee has": {ntry("-100", tx("@A", instructed("100"), charged("2", "true"))), "charge 10000 EUR nonce=@A"},
		"an exchange": {
			ntry("-94.40", tx("@A", instructed("100 USD"), charged("2", "true"))), "charge 9440 EUR nonce=@A fee=200 was=10000USD",
		},
		"a return less a fee": {ntry("95", coded("RRTN"), tx("@A", instructed("100"))), "return 9500 EUR nonce=@A fee=500"},
		"a return's reason":   {ntry("100", tx("@A", nested("RtrInf/AddtlInf", "closed"))), "return 10000 EUR nonce=@A"},
		"a reversed debit":    {ntry("100", reversal, tx("@A")), "refund 10000 EUR nonce=@A"},
		"a reversed credit":   {ntry("-100", reversal, tx("@A")), "charge 10000 EUR nonce=@A reverses=true"},
		"a nonce in the text": {ntry("-1", tx("NOTPROVIDED", remittance("Order 7/@a."))), "charge 100 EUR nonce=@A"},
		"beside a reference":  {ntry("-1", tx("INV-7", remittance("@A"))), "charge 100 EUR nonce=@A"},
		"over two lines":      {ntry("-1", tx("", remittance("ref "+nonceA[:9]), remittance(nonceA[9:]))), "charge 100 EUR nonce=@A"},
		"after a long text":   {ntry("-1", tx("", remittance(strings.Repeat("é ", 400)+"@A"))), "charge 100 EUR nonce=@A"},
		"two nonces":          {ntry("-1", tx("INV-7", remittance("@A @B"))), "charge 100 EUR nonce=INV-7"},
		"a batch and its fee": {
			ntry("-102", charged("2", "true"), tx("@A", amt("30")), tx("@B", amt("70"))),
			"charge 3000 EUR nonce=@A\ncharge 7000 EUR nonce=@B\nfee 200 EUR",
		},
		"a fee on each payment": {
			ntry("-103", tx("@A", amt("30"), charged("1", "true")), tx("@B", amt("70"), charged("2", "true"))),
			"charge 3100 EUR nonce=@A fee=100\ncharge 7200 EUR nonce=@B fee=200",
		},
		"an unexplained rest": {
			ntry("-105", nested("AddtlNtryInf", "@A"), tx("", amt("30")), tx("@B", amt("70"))),
			"charge 7000 EUR nonce=@B\ncharge 3000 EUR\ncharge 500 EUR",
		},
		"a credit in a batch of debits": {
			ntry("-70", tx("@B", signedAmt("30")), tx("@A", amt("100"))), "charge 10000 EUR nonce=@A\ncredit 3000 EUR nonce=@B",
		},
		"a rejected entry": {ntry("-1", nested("Sts/Prtry", "RJCT")), "entries that are not booked were skipped: 1"},
	} {
		for _, kind := range []string{"052", "053", "054"} {
			equal(t, name, moves(t, camt(kind, each[0]), Options{}), each[1])
		}
	}
	expect(t, "an unknown status", moves(t, camt("052", ntry("-1", nested("Sts/Prtry", "X1"))), Options{}), `the status "X1" does not say`)
}

func TestACamtRecordHasItsPartiesAndItsBooking(t *testing.T) {
	parties := nested("RltdPties", nested("Cdtr/Nm", "Shop")+nested("CdtrAcct/Id/IBAN", theirIBAN)+nested("Dbtr/Nm", "Acme"))
	file := camt("052", ntry("-1", ref("R"), tx("@A", parties, remittance("Order\n 7")), nested("AddtlNtryInf", "SEPA")), ntry("2", tx("", parties)))
	equal(t, "the records", moves(t, file, Options{BankAccount: theirIBAN}, "source", "account", "payee", "name", "text"), `
charge 100 EUR nonce=@A source=camt.052 account=`+ourIBAN+` payee=`+theirIBAN+` name=Shop text=Order 7 SEPA
credit 200 EUR source=camt.052 account=`+ourIBAN+` name=Acme`)

	// These values are in users' logs.
	got := mustRead(t, file, Options{})[0].Booking
	equal(t, "the entry", got.Entry, payment.EntryHash(ourIBAN, "2026-12-14", -100, "EUR"))
	equal(t, "the id", got.ID, "fDwzocCY8DnCcZME")
}

func TestEqualCamtEntriesCountAsOftenAsTheyWereBooked(t *testing.T) {
	lump, parts := ntry("-100", ref("R")), ntry("-100", ref("R"), tx("@A", amt("30")), tx("@B", amt("70")))
	bare, page := ntry("-100"), nested("StmtPgntn/PgNb", "2")
	twoReports := func(first, second string) string {
		return camt("053", first, "</Stmt><Stmt>", nested("Acct/Id/IBAN", ourIBAN), second)
	}
	for name, each := range map[string]struct {
		files []string
		want  int
	}{
		"split otherwise":            {[]string{camt("053", lump), camt("053", parts)}, 1},
		"in other words":             {[]string{camt("053", lump), camt("053", ntry("-100.00", ref("R"), tx("@A", remittance("x"))))}, 1},
		"in three formats":           {[]string{camt("052", bare), camt("053", lump), camt("054", ntry("-100", ref("N")))}, 1},
		"later with a reference":     {[]string{camt("053", bare), camt("053", lump)}, 1},
		"later with details":         {[]string{camt("053", bare), camt("053", ntry("-100", nested("NtryDtls/TxDtls/Refs", ref("D"))))}, 1},
		"two references":             {[]string{camt("053", lump), camt("053", ntry("-100", ref("S")))}, 2},
		"a reference that is reused": {[]string{camt("053", lump, lump), camt("053", parts)}, 2},
		"two pages":                  {[]string{camt("053", bare), camt("053", page, bare)}, 2},
		"two notifications":          {[]string{camt("054", nested("Id", "1"), bare), camt("054", nested("Id", "2"), bare)}, 2},
		"overlapping in a file":      {[]string{twoReports(balances("500", "400")+bare, balances("500", "300")+bare+bare)}, 2},
		"overlapping in a ZIP":       {[]string{zipped("a.xml", camt("053", bare), "b.xml", camt("053", bare))}, 1},
		"one statement after another": {
			[]string{twoReports(balances("500", "400")+bare, balances("400", "300")+bare), camt("053", balances("400", "300"), bare)}, 2,
		},
		"a copy that nets to nothing": {
			[]string{twoReports(balances("5", "5")+bare+ntry("100"), balances("5", "5")+bare+ntry("100"))}, 2,
		},
	} {
		if got := countBookings(t, Options{}, each.files...); got != each.want {
			t.Errorf("%s: %d bookings; want %d", name, got, each.want)
		}
	}
}

func TestAnEntryStaysInOneBatchIfItFits(t *testing.T) {
	for details, want := range map[int]string{3: "[1999 3]", BatchSize + 1: "[1999 2000 1]"} {
		file := camt("053", strings.Repeat(ntry("1"), BatchSize-1), ntry(fmt.Sprint(-details), strings.Repeat(tx("@A", amt("1")), details)))
		statement, err := readFile(file, Options{})
		if err != nil {
			t.Fatal(err)
		}
		var sizes []int
		_ = statement.Batches(func(batch []events.Record) error { sizes = append(sizes, len(batch)); return nil })
		equal(t, "the batches", fmt.Sprint(sizes), want)
		checkBookings(t, recordsOf(statement))
	}
}

func TestAReturnNamesTheOtherPartyWhicheverRoleTheBankGivesIt(t *testing.T) {
	for _, role := range []string{"Cdtr", "Dbtr"} {
		file := `<Document><BkToCstmrStmt><Stmt><Ntry><Amt Ccy="EUR">1</Amt><CdtDbtInd>CRDT</CdtDbtInd><NtryDtls><TxDtls><RltdPties><` + role +
			`Acct><Id><IBAN>BE68539007547034</IBAN></Id></` + role + `Acct></RltdPties><RtrInf><Rsn><Cd>AC04</Cd></Rsn></RtrInf></TxDtls>` +
			`</NtryDtls></Ntry></Stmt></BkToCstmrStmt></Document>`
		read, err := Read(strings.NewReader(file), int64(len(file)), Options{})
		if err != nil || recordsOf(read)[0].Payee != "BE68539007547034" {
			t.Errorf("as the %s: %+v, %v", role, read, err)
		}
	}
}
