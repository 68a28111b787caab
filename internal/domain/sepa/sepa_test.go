package sepa

import (
	"regexp"
	"strings"
	"testing"
	"unicode"
)

func TestTextIsConvertedToWhatBanksAccept(t *testing.T) {
	for text, want := range map[string]string{
		"Bäckerei Søren & Co":        "Backerei Soren + Co",
		"Order #7 – café":            "Order No.7 - cafe",
		"cafe\u0301":                 "cafe",
		"STRAẞE Straße":              "STRASSE Strasse",
		"Łódź, İzmir, Țara, Þór":     "Lodz, Izmir, Tara, THor",
		"„5 €“ l’été…":               "'5 EUR' l'ete...",
		"Αθήνα ΑΕ":                   "Athina AE",
		"София ООД, Йордан":          "Sofiya OOD, Yordan",
		" a\u00a0\u00a0b\tc ":        "a b c",
		"ＡＢ１ ﬁn":                     "AB1 fin",
		"/INV/2026-1 (a+b), 'c'? d:": "/INV/2026-1 (a+b), 'c'? d:",
	} {
		if err := CheckText(text, MaxName); err != nil || Text(text, MaxName) != want {
			t.Errorf("%q gives %q and %v, and should give %q", text, Text(text, MaxName), err, want)
		}
	}
}

func TestTextThatWouldLoseSomethingIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"東京":                    "U+6771",
		"thanks 🙂":              "U+1F642",
		"1½ kg":                 "U+00BD",
		"a\x00":                 "U+FFFD",
		"\u0301":                "no character",
		strings.Repeat("ß", 36): "has 72 characters",
	} {
		if err := CheckText(text, MaxName); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, and should say %q", text, err, want)
		}
	}
	if got := Text("東京 "+strings.Repeat("ß", 36), 6); got != ".. sss" {
		t.Errorf("a text that was stored before the check gives %q", got)
	}
}

func TestNoCharacterGetsPastTheConversion(t *testing.T) {
	accepted := regexp.MustCompile(`^[A-Za-z0-9/?:().,'+ -]*$`)
	for character := range rune(0x20000) {
		text := "a" + string(character)
		if converted := Text(text, MaxName); !accepted.MatchString(converted) {
			t.Fatalf("%U gives %q", character, converted)
		}
		if character < unicode.MaxASCII && unicode.IsPrint(character) && CheckText(text, MaxName) != nil {
			t.Errorf("%q is refused, though it is on every keyboard", character)
		}
	}
}

func TestWhatATransferIsAndNeedsFollowsItsCountriesAndCurrency(t *testing.T) {
	for _, each := range []struct {
		from, to, currency   string
		isSEPA, needsDetails bool
	}{
		{"NL", "DE", "EUR", true, false},
		{"NL", "NO", "EUR", true, false},
		{"NL", "SE", "SEK", false, false},
		{"NL", "CH", "EUR", true, true},
		{"GB", "DE", "EUR", true, true},
		{"NL", "RS", "EUR", true, true},
		{"NL", "MD", "EUR", true, true},
		{"NL", "GB", "GBP", false, true},
		{"NL", "TR", "EUR", false, true},
		{"NL", "XK", "EUR", false, true},
		{"FO", "DK", "EUR", false, true},
		{"GB", "GB", "GBP", false, false},
		{"GB", "GB", "EUR", true, true},
		{"CH", "CH", "CHF", false, true},
	} {
		route := Route{each.from + "00", each.to + "00"}
		if route.IsSEPA(1, each.currency) != each.isSEPA || route.NeedsDetails(each.currency) != each.needsDetails {
			t.Errorf("%+v is wrong", each)
		}
	}
	if (Route{"NL00", "DE00"}).IsSEPA(maxAmountMinor+1, "EUR") {
		t.Error("a billion euros is no SEPA transfer")
	}
}
