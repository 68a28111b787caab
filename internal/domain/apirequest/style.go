package apirequest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

// These errors follow an argument's name. Null and empty collections are refused because a server would not see them,
// and so would use its default where the rules saw a value.
var (
	errNull        = errors.New("cannot be sent as null, or with a null in it; leave it out")
	errEmpty       = errors.New("cannot be sent as an empty list or object; leave it out")
	errNested      = errors.New("must not have lists or objects in it")
	errKeysAsNames = errors.New("must not be an object, because its keys would become parameters")
)

// escape percent-encodes all but letters, digits and -._~, which every server decodes alike.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// exactNumbers writes a json.Number, which holds an integer that is too large for int64, with all its digits.
var exactNumbers = jsonv2.WithMarshalers(jsonv2.MarshalFunc(func(number json.Number) ([]byte, error) { return []byte(number), nil }))

func encodeJSON(value any) []byte {
	encoded, _ := jsonv2.Marshal(value, jsonv2.Deterministic(true), exactNumbers) // it was decoded from JSON
	return encoded
}

// scalarText returns a string, a number or a boolean as text. A number never has an exponent.
func scalarText(value any) (string, error) {
	switch value := value.(type) {
	case nil:
		return "", errNull
	case []any, map[string]any:
		return "", errNested
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), nil
	default:
		return fmt.Sprint(value), nil
	}
}

// items returns the texts of a list's items, or those of an object's keys and values in turn.
func items(collection any) (texts []string, err error) {
	list, _ := collection.([]any)
	object, _ := collection.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(object)) {
		list = append(list, key, object[key])
	}
	if len(list) == 0 {
		return nil, errEmpty
	}
	for _, item := range list {
		text, err := scalarText(item)
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, nil
}

func isCollection(value any) bool {
	switch value.(type) {
	case []any, map[string]any:
		return true
	default:
		return false
	}
}

// joined writes a value as one text, with a separator between the items of a list or an object. Each item goes through
// write. An item that contains the separator is refused, because most servers decode a text before they split it.
func joined(encoding policy.Encoding, value any, separator string, write func(string) (string, error)) (string, error) {
	if encoding.Style == policy.StyleJSON {
		return write(string(encodeJSON(value)))
	}
	if !isCollection(value) {
		text, err := scalarText(value)
		if err != nil {
			return "", err
		}
		return write(text)
	}
	texts, err := items(value)
	if err != nil {
		return "", err
	}
	_, isObject := value.(map[string]any)
	inPairs := isObject && encoding.Explode != nil && *encoding.Explode
	var out strings.Builder
	for i, text := range texts {
		if strings.Contains(text, unescape(separator)) {
			return "", fmt.Errorf("must not have %q in an item, because that separates the items", unescape(separator))
		}
		if inPairs && strings.Contains(text, "=") {
			return "", errors.New(`must not have "=" in an item, because that separates a key from its value`)
		}
		written, err := write(text)
		if err != nil {
			return "", err
		}
		if inPairs && i%2 == 1 {
			out.WriteString("=")
		} else if i > 0 {
			out.WriteString(separator)
		}
		out.WriteString(written)
	}
	return out.String(), nil
}

var formSeparators = map[policy.Style]string{policy.StyleSpaceDelimited: "%20", policy.StylePipeDelimited: "%7C"}

// formPairs writes a value as the name=value pairs of a query or a form.
func formPairs(name string, encoding policy.Encoding, value any) (pairs []string, err error) {
	style := cmp.Or(encoding.Style, policy.StyleForm)
	if style == policy.StyleDeepObject {
		return appendDeep(nil, escape(name), value, new(int))
	}
	explodes := style == policy.StyleForm
	if encoding.Explode != nil {
		explodes = *encoding.Explode
	}
	if !explodes || style == policy.StyleJSON || !isCollection(value) {
		text, err := joined(encoding, value, cmp.Or(formSeparators[style], ","), func(text string) (string, error) { return escape(text), nil })
		return []string{escape(name) + "=" + text}, err
	}
	if _, isObject := value.(map[string]any); isObject {
		return nil, errKeysAsNames
	}
	texts, err := items(value)
	for _, text := range texts {
		pairs = append(pairs, escape(name)+"="+escape(text))
	}
	return pairs, err
}

// maxDeepBytes limits the text of one argument in the style deepObject, which repeats its keys for every value under them.
//
//remit:limit Calls | bytes | An argument in the style deepObject, once it is written
const maxDeepBytes = 1 << 20

// appendDeep appends a value in the style deepObject, as in filter[tags][0]=new. It adds what it writes to size.
func appendDeep(pairs []string, escapedName string, value any, size *int) (_ []string, err error) {
	if *size > maxDeepBytes {
		return nil, fmt.Errorf("would be longer than %d MiB", maxDeepBytes>>20)
	}
	if !isCollection(value) {
		text, err := scalarText(value)
		pair := escapedName + "=" + escape(text)
		*size += len(pair)
		return append(pairs, pair), err
	}
	list, _ := value.([]any)
	object, _ := value.(map[string]any)
	if len(list)+len(object) == 0 {
		return nil, errEmpty
	}
	for i, item := range list {
		pairs, err = appendDeep(pairs, escapedName+"%5B"+strconv.Itoa(i)+"%5D", item, size)
		if err != nil {
			return nil, err
		}
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if key == "" || strings.ContainsAny(key, "[]") {
			return nil, errors.New("must not have a key that is empty or contains a square bracket")
		}
		pairs, err = appendDeep(pairs, escapedName+"%5B"+escape(key)+"%5D", object[key], size)
		if err != nil {
			return nil, err
		}
	}
	return pairs, nil
}
