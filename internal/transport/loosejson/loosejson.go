// Package loosejson reads JSON that Remit forwards without judging it. Packages mcpclient and mcpserver pass what they
// receive through it.
//
// RFC 8259 allows a lone surrogate in a string and a duplicate name in an object, and real programs send both. Receivers
// disagree about what they mean, and some reject the whole message. Repair resolves them once, so that Remit and the
// receiver read the same values.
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

// Repair returns JSON that a strict parser accepts, or false if the text is not JSON at all. The result may share
// memory with text.
//
// Invalid UTF-8 and lone surrogates become U+FFFD. Of several members with the same name, the last is kept, as
// JavaScript, Python and Go do. Numbers, the order of members and all other strings stay as they were written.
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

// overriddenMembers finds each member that a later member of the same object replaces. It identifies a member by the
// offset at which its name ends.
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
		case token.Kind() == '"' && container == '{' && tokensRead%2 == 1: // The string is a name, not a value.
			names := objects[len(objects)-1]
			name := token.String()
			if earlier, repeated := names[name]; repeated {
				overridden[earlier] = true
			}
			names[name] = decoder.InputOffset()
		}
	}
}

// rewrite copies JSON without the omitted members, and makes its strings valid Unicode. The text has been validated and
// the output is a buffer, so no step can fail.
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
