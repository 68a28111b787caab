// Package arguments reads a tool call's arguments so that Remit and the tool cannot understand them differently.
// Arguments may hold secrets, so no error from here repeats any part of them.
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
	// MaxDepth is how deep objects and arrays may nest, counting the arguments' own object.
	MaxDepth = 64
	// MaxNumberLength bounds a number's characters, since exact arithmetic on a longer one is slow.
	MaxNumberLength = 400
)

// Arguments is a parsed arguments object.
type Arguments struct {
	// Values holds maps, slices, strings, bools, nil, and numbers as int64, float64 or, for a larger integer, json.Number.
	// Arguments with equal hashes have equal values.
	Values map[string]any
	// SHA256 is the hash of the Canonical form.
	SHA256 [sha256.Size]byte
}

// Parse reads a JSON object. No bytes at all, or null, is the empty object.
func Parse(raw []byte) (Arguments, error) {
	if raw = bytes.Trim(raw, " \t\r\n"); len(raw) == 0 || string(raw) == "null" {
		raw = []byte("{}")
	}
	if raw[0] != '{' {
		return Arguments{}, errors.New("must be a JSON object")
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(raw), jsontext.AllowDuplicateNames(true)) // readObject is stricter
	value, err := read(decoder)
	if _, malformed := errors.AsType[*jsontext.SyntacticError](err); malformed || (err == nil && int(decoder.InputOffset()) < len(raw)) {
		err = errors.New("are not valid JSON")
	}
	if err != nil {
		return Arguments{}, fmt.Errorf("%w (near byte %d of the arguments)", err, decoder.InputOffset())
	}
	canonical, err := Canonical(raw)
	values, _ := value.(map[string]any)
	return Arguments{Values: values, SHA256: sha256.Sum256(canonical)}, err
}

// Canonical gives the RFC 8785 form of a JSON value, except that integers keep all their digits.
func Canonical(raw []byte) ([]byte, error) {
	value := jsontext.Value(bytes.Clone(raw))
	if value.Canonicalize(jsontext.CanonicalizeRawInts(false)) != nil {
		return nil, errors.New("are not valid JSON")
	}
	return value, nil
}

// fold maps together the names that a decoder which ignores letter case takes for one.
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
		if object[name], err = read(decoder); err != nil {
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

func readNumber(text string) (any, error) {
	float, err := strconv.ParseFloat(text, 64)
	if err != nil || len(text) > MaxNumberLength {
		return nil, fmt.Errorf("hold a number that is too large for a double, or longer than %d characters", MaxNumberLength)
	}
	if strings.ContainsAny(text, ".eE") {
		if float != math.Trunc(float) || math.Abs(float) >= 1e21 {
			return float, nil
		}
		text = strconv.FormatFloat(float, 'f', -1, 64) // 10.0 and 1e1 are 10 in the canonical form
	}
	if integer, err := strconv.ParseInt(text, 10, 64); err == nil {
		return integer, nil
	}
	return json.Number(text), nil
}
