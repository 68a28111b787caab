package policyfile

import (
	"encoding"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

const (
	// MaxTextBytes limits the length of one string, such as a description or a condition.
	//remit:limit Policies | bytes | A text in a policy
	MaxTextBytes = 8192
	// MaxCount is the largest whole number in a policy. A float64 holds every integer up to it exactly.
	MaxCount = 1_000_000_000_000_000
)

// isScalar reports whether a type is written as a single value, and not as a list or a mapping.
func isScalar(goType reflect.Type) bool {
	switch goType.Kind() {
	case reflect.Slice, reflect.Map:
		return false
	case reflect.Struct:
		return reflect.PointerTo(goType).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
	default:
		return true
	}
}

var booleans = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

var separators = strings.NewReplacer("-", "_", " ", "_")

// foldChoice normalizes letter case and separators, so that Read-Only equals read_only.
func foldChoice(text string) string { return separators.Replace(strings.ToLower(text)) }

// setScalar parses text according to the target's type. Whether it was quoted in the file makes no difference.
func setScalar(target reflect.Value, text string) error {
	if len(text) > MaxTextBytes {
		return fmt.Errorf("is longer than %d bytes", MaxTextBytes)
	}
	text = strings.TrimSpace(text)
	_, isDimension := target.Addr().Interface().(*policy.Dimension)
	if isDimension && strings.HasPrefix(text, policy.ArgumentPrefix) {
		target.SetString(text)
		return nil
	}
	switch value := target.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return value.UnmarshalText([]byte(text))
	case policy.Choice:
		choices := value.Choices()
		found := slices.IndexFunc(choices, func(choice string) bool { return foldChoice(choice) == foldChoice(text) })
		if found < 0 && isDimension {
			return fmt.Errorf("must be one of %s, or in a limit an argument such as arguments.order_id", strings.Join(choices, ", "))
		}
		if found < 0 {
			return fmt.Errorf("must be one of %s", strings.Join(choices, ", "))
		}
		target.SetString(choices[found])
	case *bool:
		parsed, known := booleans[strings.ToLower(text)]
		if !known {
			return errors.New("must be true or false")
		}
		*value = parsed
	case *int64:
		// 1.000 is refused, because in many countries it means a thousand.
		number, ok := wholeNumber(strings.ReplaceAll(text, "_", ""))
		if !ok || strings.HasSuffix(text, ".000") {
			return fmt.Errorf("must be a whole number from 0 to %d, without commas or points", MaxCount)
		}
		*value = number
	case *float64:
		// Every float in a policy is a fraction. The comparison is written so that NaN fails it.
		var err error
		*value, err = strconv.ParseFloat(text, 64)
		if err != nil || !(*value > 0 && *value <= 1) {
			return errors.New("must be a fraction above 0 and up to 1, such as 0.8")
		}
	default:
		target.SetString(text)
	}
	return nil
}

// wholeNumber parses an integer from 0 to MaxCount, also in forms such as 1e3. ParseFloat can round a small fraction
// away, so math/big confirms that there is none.
func wholeNumber(text string) (int64, bool) {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || number < 0 || number > MaxCount {
		return 0, false
	}
	exact, ok := new(big.Rat).SetString(text)
	return int64(number), ok && exact.IsInt()
}
