package mcpclient

import (
	"encoding/json"
	"regexp"
	"strconv"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/remit-gateway/remit/internal/transport/loosejson"
)

// decodeMessages reads a message or a batch, and skips whatever is not JSON-RPC.
// All that a server sends comes through here, so the messages hold strict JSON, in memory of their own.
func decodeMessages(text []byte) (messages []jsonrpc.Message) {
	repaired, ok := loosejson.Repair(text)
	if !ok {
		return nil
	}
	values := []json.RawMessage{repaired}
	if repaired[0] == '[' {
		values = elementsOf(repaired)
	}
	for _, value := range values {
		if message := decodeMessage(loosejson.Members(value)); message != nil {
			messages = append(messages, message)
		}
	}
	return messages
}

// elementsOf returns nil for a value that is no array.
func elementsOf(array json.RawMessage) (elements []json.RawMessage) {
	_ = jsonv2.Unmarshal(array, &elements)
	return elements
}

func decodeMessage(members map[string]json.RawMessage) jsonrpc.Message {
	id, err := decodeID(members["id"])
	method := loosejson.Text(members["method"])
	switch {
	case err != nil || loosejson.Text(members["jsonrpc"]) != "2.0":
		return nil
	case method != "":
		return &jsonrpc.Request{ID: id, Method: method, Params: members["params"]}
	case !id.IsValid():
		return nil
	case isAbsent(members["error"]):
		return &jsonrpc.Response{ID: id, Result: members["result"]}
	default:
		return &jsonrpc.Response{ID: id, Error: decodeError(members["error"])}
	}
}

func isAbsent(value json.RawMessage) bool { return value == nil || string(value) == "null" }

func decodeID(value json.RawMessage) (jsonrpc.ID, error) {
	switch {
	case isAbsent(value):
		return jsonrpc.ID{}, nil
	case value[0] == '"':
		return jsonrpc.MakeID(loosejson.Text(value))
	default:
		return jsonrpc.MakeID(json.Number(value))
	}
}

// decodeError gives an error of any shape the integer code and the message that clients insist on.
func decodeError(value json.RawMessage) *jsonrpc.Error {
	members := loosejson.Members(value)
	refusal := &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: loosejson.Text(members["message"]), Data: members["data"]}
	if code, err := strconv.ParseInt(loosejson.Text(members["code"]), 10, 64); err == nil {
		refusal.Code = code
	}
	if members["message"] == nil {
		refusal.Message = loosejson.Text(value)
	}
	return refusal
}

// SDKs write a response's id either before its result or after it.
var (
	idBeforeResult = regexp.MustCompile(`^\{\s*(?:"jsonrpc":\s*"2\.0",\s*"id":\s*(\d+)|"id":\s*(\d+),\s*"jsonrpc":\s*"2\.0"),\s*"(?:result|error)"`)
	idAfterResult  = regexp.MustCompile(`(?s)^\{\s*"(?:result|error)".*(?:"jsonrpc":\s*"2\.0",\s*"id":\s*(\d+)|"id":\s*(\d+),\s*"jsonrpc":\s*"2\.0")\s*\}$`)
)

// failedResponse returns a response that ends the call which an unreadable text answers, or nil if the text does not show one.
func failedResponse(text []byte, cause error) *jsonrpc.Response {
	for _, pattern := range []*regexp.Regexp{idBeforeResult, idAfterResult} {
		if found := pattern.FindSubmatch(endsOf(text)); found != nil {
			id, _ := jsonrpc.MakeID(json.Number(string(found[1]) + string(found[2])))
			return &jsonrpc.Response{ID: id, Error: cause}
		}
	}
	return nil
}
