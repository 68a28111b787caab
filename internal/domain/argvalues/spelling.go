package argvalues

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/unicode/norm"

	"github.com/remit-gateway/remit/internal/domain/arguments"
)

var (
	// plainInteger matches the one way in which an integer is usually written.
	plainInteger = regexp.MustCompile(`^(0|-?[1-9][0-9]*)$`)
	// anyDecimal matches every JSON number, and the other decimals that programs commonly accept.
	anyDecimal = regexp.MustCompile(`^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$`)
)

// exactSpelling returns the same text for the values that events.AsExact takes to be the same. Its first character
// tells numbers, strings and other values apart.
func exactSpelling(value jsontext.Value) string {
	switch text := textOf(value); {
	case value.Kind() == '0', value.Kind() == '"' && startsLikeNumber(text) && plainInteger.MatchString(text):
		return numberSpelling(text)
	case value.Kind() == '"':
		return "s" + text
	default:
		canonical, _ := arguments.Canonical(value) // it has been parsed before
		return "j" + string(canonical)
	}
}

// foldedSpelling returns the same text for the strings, numbers and booleans that events.AsFolded takes to be the same.
func foldedSpelling(value jsontext.Value) string {
	text := strings.TrimSpace(norm.NFKC.String(textOf(value)))
	if startsLikeNumber(text) && anyDecimal.MatchString(text) {
		return numberSpelling(text)
	}
	return "s" + strings.ToLower(strings.ToUpper(text))
}

// startsLikeNumber spares most strings the match against a pattern, which costs more than their digest.
func startsLikeNumber(text string) bool {
	return text != "" && strings.IndexByte("+-.0123456789", text[0]) >= 0
}

// textOf returns a string without its quotes and escapes, and any other value as it is written.
func textOf(value jsontext.Value) string {
	if value.Kind() != '"' {
		return string(value)
	}
	if !slices.Contains(value, '\\') {
		return string(value[1 : len(value)-1])
	}
	text, _ := jsontext.AppendUnquote(nil, value) // it has been parsed before
	return string(text)
}

// numberSpelling writes a decimal as its sign, all of its significant digits, and a power of ten.
func numberSpelling(decimal string) string {
	sign := "+"
	if strings.HasPrefix(decimal, "-") {
		sign = "-"
	}
	mantissa, power, _ := strings.Cut(strings.ToLower(strings.TrimLeft(decimal, "+-")), "e")
	exponent, _ := strconv.ParseInt(power, 10, 32) // 0 if there is none, and the nearest limit if it is out of range
	integer, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimLeft(integer+fraction, "0")
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return "0"
	}
	exponent += int64(len(digits) - len(significant) - len(fraction))
	return sign + significant + "e" + strconv.FormatInt(exponent, 10)
}
