package mcpserver

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/remit-gateway/remit/internal/transport/loosejson"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

var (
	errBatch     = errors.New("batches are not taken; send each message by itself")
	errTooLarge  = fmt.Errorf("the message is larger than %d MiB", mcpclient.MaxMessageBytes>>20)
	errMalformed = errors.New("the body must be one JSON-RPC message")
	errOverflow  = errors.New("the arguments hold a number that is too large for a double")
	errAmbiguous = errors.New("the method, the name and the arguments must be valid Unicode, with no key twice in an object")
)

// These members decide what a message does, so they must be unambiguous: Remit and the server must read the same values.
var (
	judgedInMessage = []string{"jsonrpc", "id", "method"}
	judgedInParams  = []string{"name", "arguments", "uri", "ref", "requestState"}
)

// readMessage returns a client's message in a form that the SDK can read. The members that Remit judges are never
// changed: if one is ambiguous, the message is rejected. The other members are repaired where they need it.
func readMessage(text []byte) (json.RawMessage, error) {
	text = loosejson.Trim(text)
	if jsontext.Value(text).Kind() == '[' {
		return nil, errBatch
	}
	if jsontext.Value(text).Kind() == '{' && jsontext.Value(text).IsValid() && !overflows(text) {
		return text, nil
	}
	repaired, isJSON := loosejson.Repair(text)
	if !isJSON || repaired[0] != '{' {
		return nil, errMalformed
	}
	if isAmbiguous(text) {
		return nil, errAmbiguous
	}
	message := loosejson.Members(repaired)
	if params := loosejson.Members(message["params"]); len(params) > 0 {
		if overflows(params["arguments"]) {
			return nil, errOverflow
		}
		for name, value := range params {
			if !slices.Contains(judgedInParams, name) {
				params[name] = withinFloatRange(value)
			}
		}
		message["params"], _ = jsonv2.Marshal(params, jsontext.PreserveRawStrings(true)) // Repaired JSON is valid, so this cannot fail.
	}
	return jsonv2.Marshal(message, jsontext.PreserveRawStrings(true))
}

// isAmbiguous reports whether a judged member of a message is repeated, or holds a duplicate name or invalid Unicode.
func isAmbiguous(message []byte) bool {
	params := membersNamed(message, "params")
	if len(params) > 1 || !areUnambiguous(message, judgedInMessage) {
		return true
	}
	return len(params) == 1 && !areUnambiguous(params[0], judgedInParams)
}

func areUnambiguous(object []byte, names []string) bool {
	for _, name := range names {
		values := membersNamed(object, name)
		if len(values) > 1 || (len(values) == 1 && !values[0].IsValid()) {
			return false
		}
	}
	return true
}

// membersNamed returns every value that an object has under a name.
func membersNamed(object []byte, name string) (values []jsontext.Value) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(object), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if opening, _ := decoder.ReadToken(); opening.Kind() != '{' {
		return nil
	}
	for decoder.PeekKind() == '"' {
		key, _ := decoder.ReadToken()
		isWanted := key.String() == name
		value, _ := decoder.ReadValue()
		if isWanted {
			values = append(values, value.Clone())
		}
	}
	return values
}

// overflows reports whether valid JSON has a number that is too large for a double.
func overflows(text []byte) bool {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return false
		}
		if token.Kind() != '0' {
			continue
		}
		if _, err := strconv.ParseFloat(token.String(), 64); err != nil {
			return true
		}
	}
}

// withinFloatRange replaces each number that overflows a double with the largest double, because the SDK would reject
// the whole message.
func withinFloatRange(value json.RawMessage) json.RawMessage {
	if overflows(value) {
		_ = (*jsontext.Value)(&value).Canonicalize() // Repaired JSON is valid, so this cannot fail.
	}
	return value
}

// codeOf returns the JSON-RPC code for an error of readMessage.
func codeOf(err error) int64 {
	if errors.Is(err, errMalformed) || errors.Is(err, errAmbiguous) {
		return jsonrpc.CodeParseError
	}
	return jsonrpc.CodeInvalidRequest
}

// errorResponse returns the JSON-RPC error for a message that is rejected. It carries the message's id, if that can be
// read.
func errorResponse(text []byte, code int64, message string) []byte {
	id := loosejson.Members(loosejson.Trim(text))["id"]
	if !jsontext.Value(id).IsValid() {
		id = json.RawMessage("null")
	}
	response := map[string]any{"jsonrpc": "2.0", "id": id, "error": map[string]any{"code": code, "message": message}}
	encoded, _ := jsonv2.Marshal(response, sdkJSON)
	return append(encoded, '\n')
}
