package statement

import (
	"strings"
	"testing"
)

func mt940(account string, lines ...string) string {
	return ":20:S1\n:25:" + account + "\n:28C:12/1\n:60F:C261213EUR1000,\n" + strings.Join(lines, "\n") + "\n:62F:C261214EUR900,00\n-\n"
}

func TestAnMT940GivesItsBookings(t *testing.T) {
	clean := mt940(ourIBAN+" EUR",
		":61:2612141214DR100,NTRFNONREF//B1",
		":86:116?00SEPA-UEBERWEISUNG?20EREF+"+nonceA[:22]+"?21"+nonceA[22:]+"?22SVWZ+Or\nder 7?31"+theirIBAN+"?32Müller Sped?33ition",
		":61:261214D94,40N102EREF",
		"/OCMT/USD100,/CHGS/EUR2,/",
		":86:/EREF/@B/CNTP/"+theirIBAN+"/COBADEFF/Shop//REMI/USTD//Paid at 09\n:20:15/",
		":61:261214D4,5NCHGNONREF",
		":61:261214D1,NMSCNONREF\n:86:808?00ENTGELT",
		":61:2612141214CR100,NTRFNONREF//B2\n:86:159?00RETOURE?20EREF+@A",
		":61:2701021231RD3,NTRF@B",
		":61:2612310102RC3,10NTRFNONREF\n:86:Rent for\n:86:December")
	want := `
charge 10000 EUR nonce=@A day=2026-12-14 payee=` + theirIBAN + ` name=Müller Spedition text=Order 7 SEPA-UEBERWEISUNG
charge 9440 EUR nonce=@B fee=200 was=10000USD day=2026-12-14 payee=` + theirIBAN + ` name=Shop text=Paid at 09:20:15 /OCMT/USD100,/CHGS/EUR2,/
fee 450 EUR day=2026-12-14
fee 100 EUR day=2026-12-14 text=ENTGELT
return 10000 EUR nonce=@A day=2026-12-14 text=EREF+@A RETOURE
refund 300 EUR nonce=@B day=2026-12-31
charge 310 EUR reverses=true day=2027-01-02 text=Rent for December`
	for name, file := range map[string]string{
		"as it is":          clean,
		"Windows line ends": strings.ReplaceAll(clean, "\n", "\r\n"),
		"in an envelope":    "{1:F01ABNANL2AXXXX0000000000}{2:I940}{4:" + strings.Replace(clean, "\n-\n", "\n-}{5:}", 1),
		"below a header":    "ABNANL2A\n940\n\n" + clean + ":86:The end",
		"zipped":            zipped("umsatz.sta", withNonces.Replace(clean)),
	} {
		equal(t, name, moves(t, file, Options{}, "day", "payee", "name", "text"), want)
	}

	latin := strings.ReplaceAll(clean, "ü", "\xfc")
	expect(t, "Latin-1", moves(t, latin, Options{}), "line 5: the text is not in UTF-8; name its encoding, such as encoding=windows-1252 (--encoding)")
	expect(t, "with its encoding", moves(t, latin, Options{Encoding: "latin1"}, "name"), "name=Müller Spedition")
	for _, each := range [][3]string{
		{":62F:C261214EUR900,00", "", "has no closing balance"},
		{"EUR900,00", "EUR901,00", `the entries of statement "S1" do not take its opening balance to its closing one`},
		{"D4,5N", "D4,555N", `line 12: the amount "4.555" of EUR must have at most 2 decimal places`},
		{"261214D4,5N", "261214X4,5N", `line 12: "261214X4,5NCHGNONREF" is no statement line`},
		{"261214D4,5N", "261314D4,5N", "line 12: 261314 is no date"},
		{"261214D4,5N", "270230D4,5N", "fee 450 EUR day=2027-02-28"},
		{":60F:C261213EUR1000,", ":34F:EUR0,", "line 4: this is an MT942"},
		{"Rent for", strings.Repeat("Rent\n:86:", 100_000), "longer than 512 KiB"},
	} {
		expect(t, each[0], moves(t, strings.Replace(clean, each[0], each[1], 1), Options{}, "day"), each[2])
	}
}

func TestAnMT940HasTheSameEntriesAsItsCamt(t *testing.T) {
	statement := strings.ReplaceAll(camt("053", ntry("-100", ref("R"), tx("@A"))), ourIBAN, theirIBAN)
	for account, want := range map[string]int{
		theirIBAN: 1, "COBADEFF/" + theirIBAN: 1, theirIBAN + "/EUR": 1, "37040044/532013000": 1, "0532013000EUR": 1,
		"COBADEFFXXX/532013000": 1, "COBADEFF/13000": 2, "ABNANL2A/532013000": 2, "37040044/532013001": 2, "50050201/532013000": 2,
	} {
		if got := countBookings(t, Options{BankAccount: theirIBAN}, statement, mt940(account, ":61:261214D100,NTRFNONREF")); got != want {
			t.Errorf("%s: %d bookings; want %d", account, got, want)
		}
	}
}

func TestStatementsWhoseBalancesChainHaveNoEntryInCommon(t *testing.T) {
	const charge, other = ":61:261214D100,NTRFNONREF\n", ":61:261214D7,NTRFNONREF\n"
	statement := func(opening, lines, closing string) string {
		return ":20:S\n:25:" + ourIBAN + "\n:28C:1/1\n:60F:C261214EUR" + opening + ",\n" + lines + ":62F:C261214EUR" + closing + ",\n-\n"
	}
	first, second := statement("500", charge+other, "393"), statement("393", charge, "293")
	firstPage := strings.Replace(first, ":62F:", ":62M:", 1)
	secondPage := strings.NewReplacer(":60F:", ":60M:", "1/1", "1/2").Replace(second)
	for name, each := range map[string]struct {
		files []string
		want  int
	}{
		"in two files":        {[]string{first, second}, 3},
		"in one file":         {[]string{first + second}, 3},
		"in one and in two":   {[]string{first + second, second, first}, 3},
		"in another order":    {[]string{first, statement("500", other+charge, "393")}, 2},
		"with the whole day":  {[]string{first, second, statement("500", charge+charge+other, "293")}, 3},
		"from an earlier day": {[]string{first, statement("501", ":61:261213D1,NTRFNONREF\n"+charge+other, "393")}, 3},
		"pages in a file":     {[]string{firstPage + secondPage}, 3},
		"pages in two files":  {[]string{firstPage, secondPage}, 3},
		"in two formats":      {[]string{first, camt("053", balances("393", "293"), ntry("-100")), second}, 3},
		"as camt":             {[]string{camt("053", balances("500", "400"), ntry("-100")), camt("053", balances("400", "300"), ntry("-100"))}, 2},
		"too long to be held": {[]string{statement("99999", strings.Repeat(other, 9000), "36999")}, 9000},
	} {
		if got := countBookings(t, Options{}, each.files...); got != each.want {
			t.Errorf("%s: %d bookings; want %d", name, got, each.want)
		}
	}
}

func FuzzAnMT940IsRefusedOrGivesCleanRecords(f *testing.F) {
	f.Add("2612141214DR100,NTRFNONREF//B1", "116?20EREF+x?32y")
	f.Add("261214C1,N102\n/CHGS/EUR2,", "/EREF/x/CNTP/y")
	f.Add("261214D,N", "/REMI/")
	f.Fuzz(func(t *testing.T, line, information string) {
		checkBookings(t, checkedRecords(t, mt940(ourIBAN, ":61:"+line, ":86:"+information)))
	})
}
