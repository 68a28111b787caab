// Package loosejson reads JSON that Remit passes on without judging it.
//
// RFC 8259 allows half a surrogate pair and a name twice in one object, and real programs send both. Receivers disagree
// about them, and some refuse the whole message. Repair settles them once, so that Remit and the receiver read the same.
package loosejson

import (
	"bytes"
	"encoding/json"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var lenient = jsonv2.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Trim removes the white space around a text, and a byte order mark before it.
func Trim(text []byte) []byte {
	return bytes.Trim(bytes.TrimPrefix(text, []byte("\uFEFF")), " \t\r\n")
}

// Repair returns JSON that a strict reader takes, or false if the text is not JSON.
// Invalid UTF-8 and lone surrogates become U+FFFD. Of members with one name the last is kept, as JavaScript, Python and Go do.
// Numbers, the order of members and all other strings stay as they were written. The result may share memory with text.
func Repair(text []byte) (repaired json.RawMessage, ok bool) {
	text = Trim(text)
	if jsontext.Value(text).IsValid() {
		return text, true
	}
	if !jsontext.Value(text).IsValid(lenient) {
		return nil, false
	}
	return rewrite(text, overriddenMembers(text)), true
}

// overriddenMembers finds each member that a later one in its object replaces. It is known by the offset at which its name ends.
func overriddenMembers(text []byte) map[int64]bool {
	overridden := map[int64]bool{}
	var objects []map[string]int64
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), lenient)
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return overridden
		}
		container, tokensRead := decoder.StackIndex(decoder.StackDepth())
		switch {
		case token.Kind() == '{':
			objects = append(objects, map[string]int64{})
		case token.Kind() == '}':
			objects = objects[:len(objects)-1]
		case token.Kind() == '"' && container == '{' && tokensRead%2 == 1:
			names, name := objects[len(objects)-1], token.String()
			if earlier, repeated := names[name]; repeated {
				overridden[earlier] = true
			}
			names[name] = decoder.InputOffset()
		}
	}
}

// rewrite copies valid JSON without some members, and with its strings made valid Unicode. Writing to a buffer cannot fail.
func rewrite(text []byte, omitted map[int64]bool) []byte {
	var out bytes.Buffer
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), lenient)
	encoder := jsontext.NewEncoder(&out, jsontext.PreserveRawStrings(true))
	for {
		if decoder.PeekKind() != '"' {
			token, err := decoder.ReadToken()
			if err != nil {
				return bytes.TrimSpace(out.Bytes())
			}
			_ = encoder.WriteToken(token)
			continue
		}
		literal, _ := decoder.ReadValue()
		switch {
		case omitted[decoder.InputOffset()]:
			_ = decoder.SkipValue()
		case literal.IsValid():
			_ = encoder.WriteValue(literal)
		default:
			_ = encoder.WriteToken(jsontext.String(Text(literal)))
		}
	}
}

// Members returns an object's members as they were written. For any other value it returns an empty map.
func Members(value []byte) map[string]json.RawMessage {
	var members map[string]json.RawMessage
	if jsonv2.Unmarshal(value, &members, lenient) != nil || members == nil {
		return map[string]json.RawMessage{}
	}
	return members
}

// Text returns a string's content, "" for null or no value, and the JSON of any other value.
func Text(value []byte) string {
	var text string
	if jsonv2.Unmarshal(value, &text, lenient) != nil {
		return string(value)
	}
	return text
}
