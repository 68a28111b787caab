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

// figure is an amount without its sign, its currency, and any spaces or apostrophes between its thousands.
type figure struct {
	digits   string
	negative bool
	// shifted is true if it had an exponent, and so has only the digits that a spreadsheet showed.
	shifted bool
}

var (
	spacedThousands = regexp.MustCompile(`^\d{1,3}([\p{Zs}'’]\d{3})+([.,]\d*)?$`)
	withExponent    = regexp.MustCompile(`^(\d)(?:([.,])(\d+))?E\+?(\d\d?)$`)
	// withThousands is the whole part of a number whose groups are marked, in threes or as in India.
	withThousands = regexp.MustCompile(`^[1-9]\d{0,2}([.,]\d{2,3})*[.,]\d{3}$`)
	// symbols is those that name one currency, or a few. Any other is taken on the word of the column currency.
	symbols = map[rune]string{'€': "EUR", '£': "GBP EGP GIP FKP SHP", '¥': "JPY CNY", '₹': "INR", '₩': "KRW"}
)

const numerals = "0123456789.,"

func readFigure(text, currency string) (f figure, err error) {
	text = strings.ToUpper(text)
	if before, after, _ := strings.Cut(text, currency); !strings.ContainsAny(before, numerals) || !strings.ContainsAny(after, numerals) {
		text = before + after // within a number, as in 1EUR50, it stays and is refused
	}
	text = strings.TrimFunc(text, func(r rune) bool {
		f.negative = f.negative || strings.ContainsRune("-−(", r)
		named, isKnown := symbols[r]
		return unicode.IsSpace(r) || strings.ContainsRune("+-−()", r) ||
			(unicode.Is(unicode.Sc, r) && (strings.Contains(named, currency) || (!isKnown && (r != '$' || !hasOwnSymbol(currency)))))
	})
	if parts := withExponent.FindStringSubmatch(text); parts != nil {
		shift := number(parts[4])
		if shift > len(parts[3]) {
			return f, errRounded
		}
		text, f.shifted = parts[1]+parts[3][:shift]+parts[2]+parts[3][shift:], true
	}
	if spacedThousands.MatchString(text) {
		text = strings.Map(func(r rune) rune {
			if strings.ContainsRune(numerals, r) {
				return r
			}
			return -1
		}, text)
	}
	if f.digits = text; text == "" || strings.Trim(text, numerals) != "" {
		return f, fmt.Errorf("is no amount in %s", currency)
	}
	return f, nil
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

// mark returns the decimal mark if the figure shows which it is, and otherwise "". One in 1,234 may be either.
func (f figure) mark() string {
	last := strings.LastIndexAny(f.digits, point+comma)
	if last < 0 {
		return ""
	}
	mark := f.digits[last : last+1]
	switch {
	case strings.Count(f.digits, mark) > 1:
		return otherMark(mark)
	case f.shifted || strings.Contains(f.digits, otherMark(mark)) || !withThousands.MatchString(f.digits):
		return mark
	default:
		return ""
	}
}

var (
	errWhichMark = errors.New("may have a decimal mark or a thousands mark; say which with decimal=point or comma (--decimal)")
	errRounded   = errors.New("has an exponent, and may have lost digits; format the column as a number, and save it again")
)

// minor reads the figure with the file's decimal mark, which is "" if nothing has shown it.
func (f figure) minor(mark string, places int) (int64, error) {
	if mark = cmp.Or(mark, f.mark()); mark == "" && strings.ContainsAny(f.digits, point+comma) {
		return 0, errWhichMark
	}
	mark = cmp.Or(mark, point)
	whole, fraction, _ := strings.Cut(f.digits, mark)
	if f.shifted && len(fraction) < places {
		return 0, errRounded
	} else if withThousands.MatchString(whole) {
		whole = strings.ReplaceAll(whole, otherMark(mark), "")
	}
	if strings.ContainsAny(whole+fraction, point+comma) {
		return 0, fmt.Errorf("is no number with the decimal mark %q, which the file uses", mark)
	}
	return money.ParseMinor(whole+point+fraction, places)
}
