package mcpclient

import (
	"encoding/json"
	"regexp"
	"strconv"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/remit-gateway/remit/internal/transport/loosejson"
)

// decodeMessages decodes a message or a batch, and skips whatever is not JSON-RPC. Everything that a server sends
// passes through here, so the rest of the package can rely on messages that hold strict JSON and share no memory with
// text.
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

// elementsOf returns an array's elements, or nil for any other value.
func elementsOf(array json.RawMessage) (elements []json.RawMessage) {
	_ = jsonv2.Unmarshal(array, &elements)
	return elements
}

// decodeMessage returns nil if the members are not those of a request, a notification or a response.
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

// decodeError converts an error of any shape to one with an integer code and a message, which clients require.
func decodeError(value json.RawMessage) *jsonrpc.Error {
	members := loosejson.Members(value)
	rpcErr := &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: loosejson.Text(members["message"]), Data: members["data"]}
	if code, err := strconv.ParseInt(loosejson.Text(members["code"]), 10, 64); err == nil {
		rpcErr.Code = code
	}
	if members["message"] == nil {
		rpcErr.Message = loosejson.Text(value)
	}
	return rpcErr
}

// versionAndID matches the members "jsonrpc" and "id" in either order, and captures the id.
const versionAndID = `(?:"jsonrpc":\s*"2\.0",\s*"id":\s*(\d+)|"id":\s*(\d+),\s*"jsonrpc":\s*"2\.0")`

// SDKs write a response's id either before its result or after it.
var (
	idBeforeResult = regexp.MustCompile(`^\{\s*` + versionAndID + `,\s*"(?:result|error)"`)
	idAfterResult  = regexp.MustCompile(`(?s)^\{\s*"(?:result|error)".*` + versionAndID + `\s*\}$`)
)

// failedResponse looks for a response's id at the ends of a text that could not be decoded. If it finds one, it returns
// an error response with that id, so that the call fails at once and does not wait for its timeout. Otherwise it
// returns nil.
func failedResponse(text []byte, cause error) *jsonrpc.Response {
	for _, pattern := range []*regexp.Regexp{idBeforeResult, idAfterResult} {
		if found := pattern.FindSubmatch(headAndTail(text)); found != nil {
			id, _ := jsonrpc.MakeID(json.Number(string(found[1]) + string(found[2])))
			return &jsonrpc.Response{ID: id, Error: cause}
		}
	}
	return nil
}
