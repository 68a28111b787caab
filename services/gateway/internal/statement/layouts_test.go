package statement

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const (
	wiseStatementHeader = `"TransferWise ID",Date,Amount,Currency,Description,"Payment Reference","Running Balance","Exchange From",` +
		`"Exchange To","Exchange Rate","Payee Name","Payee Account Number",Merchant,"Total fees","Exchange To Amount"` + "\n"
	wiseHistoryHeader = `ID,Status,Direction,"Created on","Finished on","Source fee amount","Source fee currency","Source name",` +
		`"Source amount (after fees)","Source currency","Target name","Target amount (after fees)","Target currency",Reference` + "\n"
	issuingHeader = "id,created,type,amount,currency,merchant_amount,merchant_currency,merchant_data_name,authorization_id,card_id\n"
)

// exports has a small export in each known layout, and its records with some fields. Where the account is a bank's, the
// first record is a payment of 100.00 on 14 December.
var exports = []struct{ layout, file, fields, want string }{
	{"stripe-balance", `id,Type,Source,Amount,Fee,Net,Currency,Created (UTC),Available On (UTC),Status,Description,nonce (metadata)
txn_1,issuing_authorization_hold,iauth_1,-100.00,0.00,-100.00,usd,2026-12-13 09:00,,available,,
txn_2,issuing_transaction,ipi_1,-100.00,1.30,-101.30,usd,2026-12-14 09:00,,pending,Shop,@A
txn_3,issuing_transaction,ipi_2,20.00,0.00,20.00,usd,2026-12-15 09:00,,available,Shop,
txn_4,issuing_dispute,idp_1,80.00,0.00,80.00,usd,2026-12-15 09:00,,available,,
txn_5,stripe_fee,,-0.10,0.00,-0.10,usd,2026-12-15 09:00,,available,,
txn_6,charge,ch_1,50.00,2.00,48.00,usd,2026-12-15 09:00,,available,Our own sale,
txn_7,charge,ch_2,50.00,2.00,48.00,usd,2026-12-15 09:00,,available,The merchant's sale,@B
txn_8,refund,re_1,-5.00,0.00,-5.00,usd,2026-12-15 09:00,,available,The merchant's refund,@B
txn_9,payout,po_1,-9.00,0.00,-9.00,usd,2026-12-15 09:00,,available,,`, "id", `
charge 10130 USD nonce=@A fee=130 id=ipi_1
refund 2000 USD id=ipi_2
chargeback 8000 USD id=txn_4
fee 10 USD id=txn_5
credit 4800 USD fee=200 id=txn_6
charge 5000 USD nonce=@B id=ch_2
refund 500 USD nonce=@B id=txn_8
charge 900 USD id=txn_9
rows marked "issuing_authorization_hold" were skipped: 1`},
	{"stripe-balance", `balance_transaction_id,created_utc,available_on_utc,currency,gross,fee,net,reporting_category,source_id
txn_1,2026-12-14 09:00:00,,jpy,-500,0,-500,issuing_transaction,ipi_1
txn_2,2026-12-14 09:00:00,,eur,-2.00,0.00,-2.00,fee,`, "id at", `
charge 500 JPY id=ipi_1 at=2026-12-14 09:00:00
fee 200 EUR id=txn_2 at=2026-12-14 09:00:00`},
	{"stripe-balance", `id,gross,fee,net,currency,reporting_category,source_id,customer_facing_amount,customer_facing_currency,nonce
txn_1,46.00,1.00,45.00,eur,charge,ch_1,50.00,usd,@A
txn_2,-52.00,15.00,-67.00,eur,dispute,dp_1,,,@B
txn_3,52.00,-15.00,67.00,eur,dispute_reversal,dp_1,,,@B
txn_4,-9.00,15.00,-24.00,eur,adjustment,du_2,,,@A
txn_5,-9.00,15.00,-24.00,eur,dispute,dp_3,,,`, "id", `
charge 5000 USD nonce=@A id=ch_1
chargeback 5200 EUR nonce=@B id=txn_2
charge 5200 EUR nonce=@B reverses=true id=txn_3
chargeback 900 EUR nonce=@A id=txn_4
charge 2400 EUR fee=1500 id=txn_5`},
	{"stripe-payments", `id,Created (UTC),Amount,Amount Refunded,Currency,Captured,Status,Description
ch_1,2026-12-14 09:00:00,50.00,0.00,usd,true,Paid,ABCDEFGHIJKLMNOPQRSTUVWXYA
ch_2,2026-12-14 09:00:00,53.00,53.00,eur,FALSE,Refunded,@A`, "id", `
charge 5000 USD nonce=ABCDEFGHIJKLMNOPQRSTUVWXYA id=ch_1
rows that were not captured were skipped: 1`},
	{"paypal", `Date,Time,TimeZone,Name,Type,Currency,Gross,Transaction ID,Reference Txn ID,Invoice Number
12/14/2026,10:00:00,PST,Shop,Payment Refund,EUR,10.00,P5,P1,
12/14/2026,10:00:00,PST,,General Card Withdrawal,EUR,-10.00,P6,P5,@A
12/14/2026,10:00:00,PST,Shop,Express Checkout Payment,EUR,-43.00,P1,,@A
12/14/2026,10:00:00,PST,,General Card Deposit,EUR,20.00,P2,P1,@A
12/14/2026,10:00:00,PST,,Bank Deposit to PP Account,EUR,20.00,P3,P1,@A
12/14/2026,10:00:00,PST,,Bankgutschrift auf PayPal-Konto,EUR,3.00,P4,P1,@A
12/14/2026,10:00:00,PST,,General Withdrawal,EUR,-5.00,P7,,`, "", `
refund 1000 EUR nonce=@A
charge 4300 EUR nonce=@A
charge 500 EUR
rows that move money between PayPal and your own card or bank were skipped: 4`},
	{"stripe-issuing", issuingHeader + `ipi_1,2026-12-14 09:00:00,capture,-92.40,eur,-100.00,usd,Shop,iauth_1,ic_1
ipi_2,2026-12-14 09:00:00,refund,10.00,eur,10.00,eur,Shop,iauth_9,ic_1
ipi_3,2026-12-14 09:00:00,refund,-10.00,eur,-10.00,eur,Shop,,ic_1`, "use name", `
charge 9240 EUR was=10000USD use=iauth_1 name=Shop
refund 1000 EUR name=Shop
charge 1000 EUR reverses=true name=Shop`},
	{"stripe-payments", `id,Created date (UTC),Amount,Amount Refunded,Currency,Fee,Status,order (metadata)
ch_1,2026-12-14 09:00:00,100.00,0.00,eur,0.00,Failed,@A
ch_2,2026-12-14 09:00:00,100.00,100.00,eur,3.00,Refunded,@A
ch_3,2026-12-14 09:00:00,7.00,0.00,eur,0.30,Paid,17`, "", `
charge 10000 EUR nonce=@A
credit 700 EUR
line 3: its refund was not imported; refunds are in the export of balance transactions
rows marked "failed" were skipped: 1`},
	{"wise-statement", wiseStatementHeader + `CARD-2,03-12-2026,5.00,EUR,Refund,,0,,,,,,Cafe,0.00,
CARD-2,02-12-2026,-1.00,EUR,Tip,,0,,,,,,Cafe,0.00,
CARD-2,01-12-2026,-9.00,EUR,Card,,0,EUR,USD,1.1,,,Cafe,0.00,
TRANSFER-1,01-12-2026,-93.00,EUR,Sent money,@A,0,EUR,USD,1.08225,Shop,DE89 3704 0044 0532 0130 00,,0.60,100.00
FEE-TRANSFER-3,01-12-2026,-0.50,EUR,Wise Charges for: TRANSFER-3,,0,,,,,,,0.00,
TRANSFER-3,01-12-2026,-20.00,EUR,Sent money,@B,0,,,,Shop,12345678,,0.50,
BALANCE-4,01-12-2026,-50.20,EUR,Converted,,0,EUR,USD,1.1,,,,0.20,55.00
BALANCE-5,01-12-2026,30.00,EUR,Converted,,0,USD,EUR,0.9,,,,0.00,30.00`, "id payee", `
refund 500 EUR id=CARD-2/EUR/2026-12-03/500
charge 100 EUR id=CARD-2/EUR/2026-12-02/100
charge 900 EUR was=990USD id=CARD-2/EUR
charge 9300 EUR nonce=@A fee=60 was=10000USD id=TRANSFER-1/EUR payee=` + theirIBAN + `
fee 50 EUR nonce=@B id=FEE-TRANSFER-3/EUR
charge 2000 EUR nonce=@B id=TRANSFER-3/EUR
fee 20 EUR id=BALANCE-4/EUR
rows that convert between balances were skipped: 1`},
	{"wise-history", wiseHistoryHeader + `TRANSFER-1,COMPLETED,OUT,2026-11-30 09:00:00,2026-12-01 09:00:00,0.60,EUR,Acme,92.40,EUR,Shop,100.0,USD,@A
CARD_TRANSACTION-2,COMPLETED,OUT,2026-12-01 09:00:00,,0.00,EUR,Acme,9.00,EUR,Cafe,9.90,USD,
CARD_TRANSACTION-2,COMPLETED,OUT,2026-12-01 09:00:00,,0.00,USD,Acme,3.00,USD,Cafe,3.00,USD,
CARD_TRANSACTION-2,REFUNDED,IN,2026-12-03 09:00:00,,,,Cafe,5.50,USD,Acme,5.00,EUR,
TRANSFER-6,CANCELLED,OUT,2026-12-01 09:00:00,,0.60,EUR,Acme,1.00,EUR,Shop,1.00,EUR,
TRANSFER-7,REFUNDED,OUT,2026-12-01 09:00:00,,,,Acme,2.00,EUR,Shop,2.00,EUR,
BALANCE_TRANSACTION-4,COMPLETED,NEUTRAL,2026-12-01 09:00:00,,0.20,EUR,Acme,50.00,EUR,Acme,55.00,USD,`, "id name", `
charge 9300 EUR nonce=@A fee=60 was=10000USD id=TRANSFER-1/EUR name=Shop
charge 900 EUR was=990USD id=CARD-2/EUR name=Cafe
charge 300 USD id=CARD-2/USD name=Cafe
refund 500 EUR was=550USD id=CARD-2/EUR/2026-12-03/500 name=Cafe
charge 200 EUR id=TRANSFER-7/EUR name=Shop
fee 20 EUR id=BALANCE-4/EUR name=Acme
line 7: it is booked as a charge; what came back is only in the statement of its balance
rows marked "cancelled" were skipped: 1`},
	{"paypal", `Date,Time,TimeZone,Name,Type,Status,Currency,Gross,Fee,Net,Transaction ID,Reference Txn ID,Invoice Number,Balance Impact
12/13/2026,20:00:00,PST,Shop,General Authorization,Completed,USD,-100.00,0.00,-100.00,P0,,@A,Memo
12/13/2026,20:00:00,PST,Shop,Express Checkout Payment,Completed,USD,-100.00,0.00,-100.00,P1,P0,@A,Debit
12/13/2026,20:00:00,PST,,General Currency Conversion,Completed,EUR,-92.40,0.00,-92.40,P2,P1,@A,Debit
12/13/2026,20:00:00,PST,,General Currency Conversion,Completed,USD,100.00,0.00,100.00,P3,P1,@A,Credit
12/13/2026,20:00:00,PST,Ann,General Payment,Refunded,EUR,-10.00,-0.50,-10.50,P4,,@B,Debit
12/13/2026,20:00:00,IST,Ann,Payment Refund,Completed,EUR,10.00,0.50,10.50,P5,P4,@B,Credit
12/13/2026,20:00:00,PST,,Account Hold for Open Authorization,Placed,EUR,-7.00,0.00,-7.00,P6,,,Debit
12/13/2026,20:00:00,PST,Shop,Request Received,Completed,EUR,-7.00,0.00,-7.00,P7,,,Memo
12/13/2026,20:00:00,PST,Shop,Website Payment,Denied,EUR,-7.00,0.00,-7.00,P8,,,Debit
12/13/2026,20:00:00,GMT+01:00,,Tax Withholding,Completed,EUR,-1.00,0.00,-1.00,P9,,,Debit`, "at", `
charge 9240 EUR nonce=@A was=10000USD at=2026-12-14 04:00:00
charge 1050 EUR nonce=@B fee=50 at=2026-12-14 04:00:00
refund 1000 EUR nonce=@B at=2026-12-13 00:00:00
fee -50 EUR nonce=@B at=2026-12-13 00:00:00
charge 100 EUR at=2026-12-13 19:00:00
rows marked "account hold for open authorization" were skipped: 1
rows marked "denied" were skipped: 1
rows marked "general authorization" were skipped: 1
rows marked "general currency conversion" were skipped: 2
rows marked "memo" were skipped: 1`},
	{"paypal", `Datum,Uhrzeit,Zeitzone,Name,Typ,Status,Währung,Brutto,Gebühr,Netto,Transaktionscode,Hinweis
14.12.2026,10:00:00,CET,Shop,Allgemeine Zahlung,Abgeschlossen,EUR,"-1.000,00","0,00","-1.000,00",P1,@A`, "at", `
charge 100000 EUR nonce=@A at=2026-12-14 09:00:00`},
	{"sparkasse", `Auftragskonto;Buchungstag;Buchungstext;Verwendungszweck;Kundenreferenz (End-to-End);Kontonummer/IBAN;Betrag;Waehrung;Info
417164300;14.12.26;ONLINE-UEBERWEISUNG;Order 7;@A;` + theirIBAN + `;-100,00;EUR;Umsatz gebucht
417164300;14.12.26;ENTGELTABSCHLUSS;;NOTPROVIDED;0000000000;-4,50;EUR;Umsatz gebucht
417164300;14.12.26;ABSCHLUSS;;;;-2,34;EUR;Umsatz gebucht
417164300;14.12.26;GUTSCHRIFT;;;` + theirIBAN + `;1,00;EUR;Umsatz gebucht
417164300;15.12.26;KARTENZAHLUNG;;;;-1,00;EUR;Umsatz vorgemerkt`, "payee", `
charge 10000 EUR nonce=@A payee=` + theirIBAN + `
fee 450 EUR
fee 234 EUR
credit 100 EUR payee=` + theirIBAN + `
rows marked "umsatz vorgemerkt" were skipped: 1`},
	{"volksbank", "IBAN Auftragskonto;Buchungstag;Name Zahlungsbeteiligter;Verwendungszweck;Betrag;Waehrung\n" +
		ourIBAN + ";14.12.2026;Shop;EREF: @A;-100,00;EUR", "name", "charge 10000 EUR nonce=@A name=Shop"},
	{"commerzbank", "Buchungstag;Wertstellung;Umsatzart;Buchungstext;Betrag;Währung;IBAN Kontoinhaber\n" +
		"14.12.2026;15.12.2026;Überweisung;End-to-End-Ref.: @A;-100;EUR;" + ourIBAN, "", "charge 10000 EUR nonce=@A"},
	{"dkb", "Girokonto;" + ourIBAN + "\n\nBuchungsdatum;Status;Zahlungsempfänger*in;Verwendungszweck;IBAN;Betrag (€);Kundenreferenz\n" +
		"14.12.26;Gebucht;Shop;;;-100 €;@A", "name", "charge 10000 EUR nonce=@A name=Shop"},
	{"n26", "Booking Date,Partner Name,Type,Payment Reference,Amount (EUR),Original Amount,Original Currency,Exchange Rate\n" +
		"2026-12-14,Shop,Presentment,@A,-100,108,USD,0.92", "", "charge 10000 EUR nonce=@A was=10800USD" + assumed},
	{"ing-nl", "Datum;Naam / Omschrijving;Rekening;Tegenrekening;Af Bij;Bedrag (EUR);Mededelingen\n" +
		"20261214;Shop;" + ourIBAN + ";;Af;100,00;Kenmerk: @A\n20261214;Ann;" + ourIBAN + ";;Bij;1.000;", "", "charge 10000 EUR nonce=@A\ncredit 100000 EUR"},
	{"rabobank", "IBAN/BBAN,Munt,Volgnr,Datum,Bedrag,Transactiereferentie\n" + ourIBAN + `,EUR,01,2026-12-14,"-100,00",@A`, "",
		"charge 10000 EUR nonce=@A"},
	{"revolut", `Type,Product,Started Date,Completed Date,Description,Amount,Fee,Currency,State,Balance
TRANSFER,Current,2026-12-13 09:00:00,2026-12-14 09:00:00,@A,-99.00,1.00,EUR,COMPLETED,0
CHARGE,Current,2026-12-13 09:00:00,2026-12-14 09:00:00,Plan,0.00,9.00,EUR,COMPLETED,0
CARD_PAYMENT,Current,2026-12-13 09:00:00,,Shop,-5.00,0.00,EUR,REVERTED,`, "",
		"charge 10000 EUR nonce=@A fee=100\nfee 900 EUR" + assumed + "\n" + `rows marked "reverted" were skipped: 1`},
	{"revolut-business", "Date completed (UTC),ID,Type,State,Reference,Orig currency,Orig amount,Payment currency,Amount,Fee\n" +
		"2026-12-14,r1,TRANSFER,COMPLETED,@A,USD,107.00,EUR,-99.00,-1.00", "id", "charge 10000 EUR nonce=@A fee=100 was=10700USD id=r1" + assumed},
	{"monzo", "Transaction ID,Date,Time,Type,Name,Amount,Currency,Local amount,Local currency,Notes and #tags\n" +
		"tx_1,14/12/2026,09:00:00,Faster payment,Shop,-100.00,EUR,-100.00,EUR,@A", "id", "charge 10000 EUR nonce=@A id=tx_1" + assumed},
	{"lloyds", "Transaction Date,Transaction Type,Sort Code,Account Number,Transaction Description,Debit Amount,Credit Amount,Balance\n" +
		"01/12/2026,FPO,'30-00-00,12345678,SHOP @A,100.00,,0\n01/12/2026,CHG,'30-00-00,12345678,FEE,5.00,,0", "day",
		"charge 10000 GBP nonce=@A day=2026-12-01\nfee 500 GBP day=2026-12-01"},
	{"chase", "Details,Posting Date,Description,Amount,Type,Balance,Check or Slip #\nDEBIT,12/01/2026,SHOP @A,-100.00,ACH_DEBIT,0,,\n" +
		"DEBIT,12/01/2026,WIRE FEE,-25.00,FEE_TRANSACTION,0,,", "day", "charge 10000 USD nonce=@A day=2026-12-01\nfee 2500 USD day=2026-12-01"},
	{"chase-card", "Transaction Date,Post Date,Description,Category,Type,Amount,Memo\n12/01/2026,12/02/2026,SHOP,,Sale,-100.00,\n" +
		"12/01/2026,12/02/2026,SHOP,,Return,5.00,", "account", "charge 10000 USD account=CHASE-CARD\nrefund 500 USD account=CHASE-CARD"},
	{"bank-of-america", "Description,,Summary Amt.\nTotal debits,,-100.00\n\nDate,Description,Amount,Running Bal.\n" +
		"12/01/2026,Beginning balance as of 12/01/2026,,100.00\n12/01/2026,SHOP @A,-100.00,0.00", "",
		"charge 10000 USD nonce=@A\nrows without an amount were skipped: 1"},
	{"mercury", "Date (UTC),Description,Amount,Status,Source Account,Reference\n12-01-2026,Shop,-100.00,Sent,Checking,@A", "day",
		"charge 10000 USD nonce=@A day=2026-12-01"},
}

const assumed = "\nthe file names no account, and was taken for the one that the rail bank pays from; name any other with --account"

func TestEachKnownLayoutIsReadAsThePayer(t *testing.T) {
	options := Options{BankAccount: ourIBAN}
	untested := slices.Clone(knownLayouts)
	for _, each := range exports {
		equal(t, each.layout, moves(t, each.file, options, strings.Fields(each.fields)...), each.want)
		if statement, err := readFile(each.file, options); err == nil {
			equal(t, "the layout", fmt.Sprint(statement.Formats), "["+each.layout+"]")
		}
		untested = slices.DeleteFunc(untested, func(l *layout) bool { return l.name == each.layout })
	}
	for _, each := range untested {
		t.Errorf("exports has no file in the layout %s", each.name)
	}
}

func TestABanksExportHasTheSameEntriesAsItsCamt(t *testing.T) {
	want := mustRead(t, camt("053", ntry("-100")), Options{})[0].Booking.Entry
	for _, each := range exports {
		first := mustRead(t, each.file, Options{BankAccount: ourIBAN})[0]
		isOurBank := slices.ContainsFunc(bankLayouts, func(l *layout) bool { return l.name == each.layout }) && first.Currency == "EUR"
		if (first.Booking.Entry == want) != isOurBank || (first.Account == ourIBAN) != isOurBank {
			t.Errorf("%s: the first record is %+v", each.layout, first)
		}
	}
}

func TestStripesAmountsAreNotGuessed(t *testing.T) {
	const file = issuingHeader + "ipi_1,1797238800,capture,-9240,eur,-10000,usd,Shop,iauth_1,ic_1"
	expect(t, "whole numbers", moves(t, file, Options{}), "line 2: the amounts may be in minor or in major units")
	equal(t, "mapped", moves(t, file, mapped("amount_minor=amount", "original_amount_minor=merchant_amount")), "charge 9240 EUR was=10000USD")
	positive := strings.Replace(file, "-9240", "92.40", 1)
	expect(t, "a positive capture", moves(t, positive, Options{}), "line 2: a capture is above zero")
	expect(t, "with its sign mapped", moves(t, positive, mapped("charges=positive")), "charge 9240 EUR")
}

func FuzzAnyCellOfAKnownLayoutIsRefusedOrGivesCleanRecords(f *testing.F) {
	for i := range exports {
		f.Add(uint8(i), uint16(40+i), []string{"", "0", "-0.01", "999999999999999999", "\x00", "1e-99"}[i%6])
	}
	f.Fuzz(func(t *testing.T, choice uint8, place uint16, text string) {
		file := withNonces.Replace(exports[int(choice)%len(exports)].file)
		separator := string(file[strings.IndexAny(file, ",;")])
		cells := strings.Split(file, separator)
		cells[int(place)%len(cells)] = text
		checkBookings(t, checkedRecords(t, strings.Join(cells, separator)))
	})
}
