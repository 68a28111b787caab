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

// The members that decide what a message does. They must have only one reading.
var (
	judgedInMessage = []string{"jsonrpc", "id", "method"}
	judgedInParams  = []string{"name", "arguments", "uri", "ref", "requestState"}
)

// readMessage returns a client's message as the SDK can read it. What is judged is unchanged, and the rest is repaired if it must be.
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
	allParams := membersNamed(text, "params")
	if len(allParams) > 1 || !areUnambiguous(text, judgedInMessage) || (len(allParams) == 1 && !areUnambiguous(allParams[0], judgedInParams)) {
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
		message["params"], _ = jsonv2.Marshal(params, jsontext.PreserveRawStrings(true)) // it is strict JSON
	}
	return jsonv2.Marshal(message, jsontext.PreserveRawStrings(true))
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

// withinFloatRange puts the largest double in place of any larger number, at which the SDK would refuse the message.
func withinFloatRange(value json.RawMessage) json.RawMessage {
	if overflows(value) {
		_ = (*jsontext.Value)(&value).Canonicalize() // it is strict JSON
	}
	return value
}

func codeOf(refusal error) int64 {
	if errors.Is(refusal, errMalformed) || errors.Is(refusal, errAmbiguous) {
		return jsonrpc.CodeParseError
	}
	return jsonrpc.CodeInvalidRequest
}

// refusalOf is the JSON-RPC error for a message that is not handled. It has the message's id, if that can be read.
func refusalOf(text []byte, code int64, message string) []byte {
	id := loosejson.Members(loosejson.Trim(text))["id"]
	if !jsontext.Value(id).IsValid() {
		id = json.RawMessage("null")
	}
	encoded, _ := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": id, "error": map[string]any{"code": code, "message": message}})
	return append(encoded, '\n')
}
