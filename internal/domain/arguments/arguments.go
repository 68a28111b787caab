// Package arguments parses and hashes the JSON arguments of a tool call.
//
// It refuses arguments that Remit and the tool could read differently, such as two keys that differ only in letter
// case. Rules are evaluated on the parsed values, and the hash binds a permit or an approval to exactly those
// arguments. Arguments may hold secrets, so no error from this package quotes any part of them. Error messages are
// written to follow the word "arguments".
package arguments

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// MaxDepth limits how deeply objects and arrays may nest. The arguments object itself is the first level.
	//remit:limit Calls | levels | Nesting of arguments
	MaxDepth = 64
	// MaxNumberLength limits the characters in a number, because exact arithmetic on a very long one is slow.
	//remit:limit Calls | characters | A number in arguments
	MaxNumberLength = 400
)

// Arguments is a parsed arguments object.
type Arguments struct {
	// Values holds maps, slices, strings, bools, nil and numbers. A number is an int64 if it is an integer that fits, a
	// json.Number if it is a larger integer, and otherwise a float64. Arguments with equal hashes have equal values.
	Values map[string]any
	// SHA256 is the hash of the Canonical form.
	SHA256 [sha256.Size]byte
}

// Parse reads a JSON object. Empty input and null both mean the empty object.
func Parse(raw []byte) (Arguments, error) {
	raw = bytes.Trim(raw, " \t\r\n")
	if len(raw) == 0 || string(raw) == "null" {
		raw = []byte("{}")
	}
	if raw[0] != '{' {
		return Arguments{}, errors.New("must be a JSON object")
	}
	// readObject finds duplicate keys itself, including those that differ only in letter case.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(raw), jsontext.AllowDuplicateNames(true))
	value, err := read(decoder)
	_, malformed := errors.AsType[*jsontext.SyntacticError](err)
	hasTrailingData := err == nil && int(decoder.InputOffset()) < len(raw)
	if malformed || hasTrailingData {
		err = errors.New("are not valid JSON")
	}
	if err != nil {
		return Arguments{}, fmt.Errorf("%w (near byte %d of the arguments)", err, decoder.InputOffset())
	}
	canonical, err := Canonical(raw)
	values, _ := value.(map[string]any)
	return Arguments{Values: values, SHA256: sha256.Sum256(canonical)}, err
}

// Canonical returns the RFC 8785 form of a JSON value, except that integers keep all their digits. The RFC would round
// them to a float64, which gives two different large ids the same hash.
func Canonical(raw []byte) ([]byte, error) {
	value := jsontext.Value(bytes.Clone(raw))
	if value.Canonicalize(jsontext.CanonicalizeRawInts(false)) != nil {
		return nil, errors.New("are not valid JSON")
	}
	return value, nil
}

// fold returns the same string for all keys that a case-insensitive decoder would treat as one.
func fold(name string) string { return strings.ToLower(strings.ToUpper(name)) }

func read(decoder *jsontext.Decoder) (any, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	if decoder.StackDepth() > MaxDepth {
		return nil, fmt.Errorf("nest deeper than %d levels", MaxDepth)
	}
	switch token.Kind() {
	case '{':
		return readObject(decoder)
	case '[':
		return readArray(decoder)
	case '"':
		return token.String(), nil
	case '0':
		return readNumber(token.String())
	case 't', 'f':
		return token.Bool(), nil
	default:
		return nil, nil
	}
}

func readObject(decoder *jsontext.Decoder) (map[string]any, error) {
	object, seen := map[string]any{}, map[string]bool{}
	for {
		token, err := decoder.ReadToken()
		if err != nil || token.Kind() == '}' {
			return object, err
		}
		name := token.String()
		folded := fold(name)
		if seen[folded] {
			return nil, errors.New("have two keys in one object that are the same, or differ only in letter case")
		}
		seen[folded] = true
		object[name], err = read(decoder)
		if err != nil {
			return nil, err
		}
	}
}

func readArray(decoder *jsontext.Decoder) ([]any, error) {
	array := []any{}
	for decoder.PeekKind() != ']' {
		element, err := read(decoder)
		if err != nil {
			return nil, err
		}
		array = append(array, element)
	}
	_, err := decoder.ReadToken()
	return array, err
}

// readNumber converts a number to the type that its canonical form has, so that 10, 10.0 and 1e1 are all int64(10).
func readNumber(text string) (any, error) {
	float, err := strconv.ParseFloat(text, 64)
	if err != nil || len(text) > MaxNumberLength {
		return nil, fmt.Errorf("hold a number that is too large for a double, or longer than %d characters", MaxNumberLength)
	}
	if strings.ContainsAny(text, ".eE") {
		if float != math.Trunc(float) || math.Abs(float) >= 1e21 { // from 1e21 on, the canonical form has an exponent
			return float, nil
		}
		text = strconv.FormatFloat(float, 'f', -1, 64)
	}
	if integer, err := strconv.ParseInt(text, 10, 64); err == nil {
		return integer, nil
	}
	return json.Number(text), nil
}
