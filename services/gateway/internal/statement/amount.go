package statement

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/remit-gateway/remit/internal/domain/money"
)

// writtenAmount is an amount from a CSV, before its decimal mark is known.
type writtenAmount struct {
	// digits has the digits, points and commas. The sign, the currency, and spaces or apostrophes between thousands are
	// removed.
	digits   string
	negative bool
	// hadExponent is set for scientific notation, which has only the digits that a spreadsheet displayed.
	hadExponent bool
}

var (
	spacedThousands = regexp.MustCompile(`^\d{1,3}([\p{Zs}'’]\d{3})+([.,]\d*)?$`)
	withExponent    = regexp.MustCompile(`^(\d)(?:([.,])(\d+))?E\+?(\d\d?)$`)
	// withThousands matches an integer with separators between groups of three digits, or of two as in India.
	withThousands = regexp.MustCompile(`^[1-9]\d{0,2}([.,]\d{2,3})*[.,]\d{3}$`)
	// symbols gives the currencies that each of these symbols can stand for. Any other symbol is accepted as the row's
	// currency, except that $ is not for a currency in this table.
	symbols = map[rune]string{'€': "EUR", '£': "GBP EGP GIP FKP SHP", '¥': "JPY CNY", '₹': "INR", '₩': "KRW"}
)

const numerals = "0123456789.,"

// parseAmount reads an amount that may have a sign or parentheses, and the code or the symbol of its currency.
func parseAmount(text, currency string) (f writtenAmount, err error) {
	text = strings.ToUpper(text)
	// The currency's code is removed only from either end. Inside a number, as in 1EUR50, it stays and is rejected.
	if before, after, _ := strings.Cut(text, currency); !strings.ContainsAny(before, numerals) || !strings.ContainsAny(after, numerals) {
		text = before + after
	}
	text = strings.TrimFunc(text, func(r rune) bool {
		f.negative = f.negative || strings.ContainsRune("-−(", r)
		return unicode.IsSpace(r) || strings.ContainsRune("+-−()", r) || isSymbolOf(r, currency)
	})
	if parts := withExponent.FindStringSubmatch(text); parts != nil {
		shift := number(parts[4])
		if shift > len(parts[3]) {
			return f, errRounded
		}
		text = parts[1] + parts[3][:shift] + parts[2] + parts[3][shift:]
		f.hadExponent = true
	}
	if spacedThousands.MatchString(text) {
		text = strings.Map(func(r rune) rune {
			if strings.ContainsRune(numerals, r) {
				return r
			}
			return -1
		}, text)
	}
	f.digits = text
	if text == "" || strings.Trim(text, numerals) != "" {
		return f, fmt.Errorf("is no amount in %s", currency)
	}
	return f, nil
}

// isSymbolOf reports whether a character is a currency symbol that can stand for the currency.
func isSymbolOf(r rune, currency string) bool {
	if !unicode.Is(unicode.Sc, r) {
		return false
	}
	if currencies, listed := symbols[r]; listed {
		return strings.Contains(currencies, currency)
	}
	return currency == "" || r != '$' || !hasOwnSymbol(currency)
}

func hasOwnSymbol(currency string) bool {
	for _, named := range symbols {
		if strings.Contains(named, currency) {
			return true
		}
	}
	return false
}

const point, comma = ".", ","

func otherMark(mark string) string { return strings.Trim(point+comma, mark) }

// mark returns the decimal mark if the amount shows which it is, and otherwise "". The comma in 1,234, for example,
// could be a decimal mark or a thousands separator.
func (f writtenAmount) mark() string {
	last := strings.LastIndexAny(f.digits, point+comma)
	if last < 0 {
		return ""
	}
	mark := f.digits[last : last+1]
	switch {
	case strings.Count(f.digits, mark) > 1:
		return otherMark(mark)
	case f.hadExponent || strings.Contains(f.digits, otherMark(mark)) || !withThousands.MatchString(f.digits):
		return mark
	default:
		return ""
	}
}

var (
	errAmbiguousMark = errors.New("may have a decimal mark or a thousands mark; say which with decimal=point or comma (--decimal)")
	errRounded       = errors.New("has an exponent, and may have lost digits; format the column as a number, and save it again")
)

// minor converts the amount to minor units with the given decimal places. mark is the file's decimal mark, or "" if
// that is not known.
func (f writtenAmount) minor(mark string, places int) (int64, error) {
	mark = cmp.Or(mark, f.mark())
	if mark == "" && strings.ContainsAny(f.digits, point+comma) {
		return 0, errAmbiguousMark
	}
	mark = cmp.Or(mark, point)
	integer, fraction, _ := strings.Cut(f.digits, mark)
	if f.hadExponent && len(fraction) < places {
		return 0, errRounded
	}
	if withThousands.MatchString(integer) {
		integer = strings.ReplaceAll(integer, otherMark(mark), "")
	}
	if strings.ContainsAny(integer+fraction, point+comma) {
		return 0, fmt.Errorf("is no number with the decimal mark %q, which the file uses", mark)
	}
	return money.ParseMinor(integer+point+fraction, places)
}
