package sepa

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// The lengths of texts in a payment file, in characters after conversion.
const (
	MaxName       = 70
	MaxRemittance = 140

	MaxStreet         = 70
	MaxBuildingNumber = 16
	MaxPostalCode     = 16
	MaxTown           = 35
	MaxRegion         = 35
)

// punctuation is all of SEPA's character set besides the letters A to Z and the digits. SWIFT has the same set.
const punctuation = "/-?:().,'+ "

// spellings holds the replacement for each character that does not decompose into ones that banks accept. Letters are
// listed in lower case.
var spellings = parseSpellings(`
	& +  # No.  % pct  $ (dollar)  @ (at)  ! .  * .  ^ .  ; ,  = :  _ -  ~ -  | /  \ /  < (  > )  [ (  ] )  { (  } )
	€ EUR  £ GBP  ° o  · .  • -  × x  − -  ⁄ /  § S  © (c)  ® (R)  ¡ .  ¿ ?  " '  ´ '  ʼ '  ‚ '  „ '  ′ '  ` + "` '" + `
	ß ss  æ ae  œ oe  ø o  đ d  ð d  þ th  ł l  ħ h  ı i  ŋ n  ŧ t  ə e
	α a  β v  γ g  δ d  ε e  ζ z  η i  θ th  ι i  κ k  λ l  μ m  ν n  ξ x  ο o  π p  ρ r  σ s  ς s  τ t  υ y  φ f  χ ch  ψ ps  ω o
	а a  б b  в v  г g  д d  е e  ж zh  з z  и i  й y  к k  л l  м m  н n  о o  п p  р r  с s  т t  у u  ф f  х h  ц ts  ч ch
	ш sh  щ sht  ъ a  ы y  ь y  э e  ю yu  я ya  ђ dj  ј j  љ lj  њ nj  ћ c  џ dz  ѕ dz  є ye  і i  ґ g`)

// parseSpellings reads words in pairs: a character, and then its replacement.
func parseSpellings(table string) map[rune]string {
	words := strings.Fields(table)
	parsed := map[rune]string{}
	for i := 0; i < len(words); i += 2 {
		parsed[[]rune(words[i])[0]] = words[i+1]
	}
	return parsed
}

// CheckText returns an error unless all of a text can be converted, and then has at most limit characters. The error is
// worded to follow the name of a field.
func CheckText(text string, limit int) error {
	converted, unknown := convert(text)
	switch {
	case unknown != 0:
		return fmt.Errorf("has the character %q (%U), which banks do not accept; write it in Latin letters, digits and %s",
			unknown, unknown, strings.TrimSpace(punctuation))
	case converted == "" && strings.TrimSpace(text) != "":
		return errors.New("has no character that banks accept")
	case len(converted) > limit:
		return fmt.Errorf("has %d characters once it is converted to those that banks accept, and may have %d", len(converted), limit)
	}
	return nil
}

// Text converts a text to the characters that banks accept, on one line and with single spaces. It loses nothing of a
// text that passes CheckText. In any other, it writes a full stop for each character that it cannot convert, and cuts the
// end off.
func Text(text string, limit int) string {
	converted, _ := convert(text)
	return strings.TrimSpace(converted[:min(len(converted), limit)])
}

// convert also returns the first character that it could not convert, or 0.
func convert(text string) (converted string, unknown rune) {
	var spelled strings.Builder
	for _, character := range norm.NFC.String(text) {
		spelling, known := spell(character)
		if !known {
			spelling = "."
			unknown = cmp.Or(unknown, character, unicode.ReplacementChar)
		}
		spelled.WriteString(spelling)
	}
	return strings.Join(strings.Fields(spelled.String()), " "), unknown
}

// spell returns what stands for a character in a payment file.
func spell(character rune) (spelling string, known bool) {
	isAlphanumeric := character <= unicode.MaxASCII && (unicode.IsLetter(character) || unicode.IsDigit(character))
	if isAlphanumeric || strings.ContainsRune(punctuation, character) {
		return string(character), true
	}
	if spelling, listed := spellings[unicode.ToLower(character)]; listed {
		if unicode.IsUpper(character) {
			return strings.ToUpper(spelling), true
		}
		return spelling, true
	}
	switch {
	case unicode.IsSpace(character):
		return " ", true
	case unicode.Is(unicode.Mn, character):
		return "", true
	case unicode.Is(unicode.Pd, character):
		return "-", true
	case unicode.In(character, unicode.Pi, unicode.Pf):
		return "'", true
	case unicode.Is(unicode.No, character):
		return "", false // decomposed, 1½ would read as 11/2, and 10² as 102
	}

	parts := norm.NFKD.String(string(character))
	if parts == string(character) {
		return "", false
	}
	for _, part := range parts {
		partSpelling, known := spell(part)
		if !known {
			return "", false
		}
		spelling += partSpelling
	}
	return spelling, true
}
